"""Triton kernels. Importing one imports Triton."""
