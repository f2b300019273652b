"""Lists of items for users."""

from graphrec_torch.cli import build, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import load_data
from graphrec_torch.cli.terminal import show_table


def run(config: Config) -> None:
    recommender = build.recommender(config)
    dataset = load_data(config, queries=build.needs_queries([recommender.algorithm]))
    summary.show_data(dataset)
    summary.show_recommender(recommender.fit(dataset.log))
    lists = recommender.recommend(recommender.graph.users[:3], config.k)
    show_table(lists.columns, lists.itertuples(index=False))
