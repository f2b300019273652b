"""The two papers' experiments, and their reports. Figures need matplotlib."""
