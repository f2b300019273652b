"""What methods are written with: the base class, a graph's hops, profiles and eigenvectors."""
