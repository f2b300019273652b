"""The public face of the package: ids in, tables out, and saved models."""

from graphrec_torch.recommender.facade import Chooser, Recommender

__all__ = ["Chooser", "Recommender"]
