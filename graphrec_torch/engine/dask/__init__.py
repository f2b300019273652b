"""The engine's blocks on several devices or machines."""
