"""What methods are written with: the base class, hops, profiles, ranges and eigenvectors."""
