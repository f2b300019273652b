"""Lists and tables on their way to `output`, and models on theirs to `model`."""

import pandas as pd
import pyarrow as pa

from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import input_paths
from graphrec_torch.cli.summary import Stopwatch, counted, fact
from graphrec_torch.cli.terminal import progress
from graphrec_torch.errors import InputError, check_choice, check_whole
from graphrec_torch.output.files import check_output
from graphrec_torch.output.tables import FORMATS, check_format, write_table
from graphrec_torch.recommender import Recommender, storage
from graphrec_torch.recommender.listing import Listing, names_a_folder


def check_destination(config: Config, parts: bool = True) -> None:
    """Refuse an `output` that cannot be written. With `parts`, it may be a folder."""
    folder = parts and config.output is not None and names_a_folder(config.output)
    if folder:
        check_choice("output_format", config.output_format, FORMATS)
        check_whole("part_size", config.part_size, 1)
    else:
        config.refuse("output_format", "part_size", because="output is no folder/ of parts")
    if config.output is not None:
        model = [] if config.model is None else [config.model]
        check_output(config.output, input_paths(config) + model, folder=folder)
        if not folder:
            check_format(config.output)


def write_lists(config: Config, listing: Listing, owners: str) -> None:
    with progress(f"Ranking for {owners}") as report:
        listing.progress = report
        tally = listing.write(config.output, config.output_format, config.part_size)
    made = f"{counted(tally.rows, 'rows')} for {counted(tally.lists, owners)}"
    fact(
        "Wrote", f"{config.output}: {'nothing new' if tally.resumed and not tally.lists else made}"
    )
    if tally.resumed:
        fact("Resumed", f"an earlier run wrote the lists of {counted(tally.resumed, owners)}")


def write_frame(config: Config, frame: pd.DataFrame) -> None:
    rows = write_table(config.output, [pa.Table.from_pandas(frame, preserve_index=False)])
    fact("Wrote", f"{config.output}: {counted(rows, 'rows')}")


def check_model_path(config: Config) -> None:
    """For the tasks that write `model`."""
    if config.model is None:
        raise InputError(f"task={config.task} needs the model's file. Name it with model=FILE.")
    config.refuse("output", because=f"task={config.task} writes to model=")
    config.refuse("data.titles", because="a model holds no titles")
    check_output(config.model, input_paths(config))
    storage.check_destination(config.model)


def save_model(config: Config, recommender: Recommender, watch: Stopwatch) -> None:
    with watch.stage("save"):
        recommender.save(config.model)
    fact("Saved", config.model)
    watch.show()
