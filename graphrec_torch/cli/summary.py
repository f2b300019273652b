"""What a run read and used, as labelled lines."""

from graphrec_torch.cli.terminal import plain, say
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.data.graph import Graph
from graphrec_torch.recommender import Recommender


def fact(label: str, text: object) -> None:
    """One line of a summary, such as `Device     cpu`."""
    say(f"{label:<10} {plain(text)}")


def show_data(dataset: Dataset) -> None:
    """The source, its credit, the columns used, and the rows read and filtered."""
    source = dataset.log.attrs["source"]
    fact("Data", f"{dataset.name}. {dataset.credit}" if dataset.credit else dataset.name)
    fact("Columns", ", ".join(f"{role}={name}" for role, name in source["columns"].items()))
    fact("Rows", f"{source['rows']:,} read")


def show_graph(graph: Graph) -> None:
    """The graph's size, and what was merged to make it."""
    fact("Graph", graph)


def show_recommender(recommender: Recommender) -> None:
    """The algorithm, the device really used, and what `auto` chose if it did."""
    fact("Algorithm", recommender.algorithm)
    fact("Device", recommender.device)
    if recommender.choice is not None:
        say(recommender.choice)
