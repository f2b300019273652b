"""The ways to run one block of users: Numba, Triton, or plain torch."""
