"""The ways to run a block: panels in Numba or Triton, the rows of one matrix, or plain torch."""
