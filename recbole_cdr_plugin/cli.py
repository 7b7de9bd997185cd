"""The `cdr` command. Each subcommand is a thin call into the Python API."""

import argparse
import gc
import io
import json
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import recbole_cdr_plugin as api
from recbole_cdr_plugin.converters.options import ConvertOptions
from recbole_cdr_plugin.core.errors import CdrError, SettingsError, TrainingError, unknown
from recbole_cdr_plugin.core.files import write_text
from recbole_cdr_plugin.core.memory import reuse_freed_memory
from recbole_cdr_plugin.settings.words import parse_settings
from recbole_cdr_plugin.tables.options import ReadOptions

SETTINGS_HELP = "Any setting can follow as --key=value or --key value; `cdr train --help` lists them."
OWN_MODEL_HELP = "For a model that is not the plugin's: its name or module:Class."
TAKES_SETTINGS = ("train", "demo", "benchmark", "evaluate")


class _Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        if not self.prog.endswith(" train"):
            return super().format_help()
        from recbole_cdr_plugin.settings.reference import help_text

        return f"{super().format_help()}{help_text()}\n"

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}. See `{self.prog} --help`.")


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, _Parser]]:
    parser = _Parser(prog="cdr", description="Cross-domain recommendation for RecBole.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=api.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(handler: Any, text: str) -> argparse.ArgumentParser:
        name = handler.__name__.lstrip("_")
        epilog = SETTINGS_HELP if name in TAKES_SETTINGS else None
        added = commands.add_parser(name, help=text, description=text, epilog=epilog, allow_abbrev=False)
        added.set_defaults(handler=handler)
        return added

    command(_demo, "Compare the models on MovieLens-100k, split into two domains.")
    convert = command(_convert, "Turn a file of ratings or attributes into RecBole's atomic files.")
    convert.add_argument("file")
    convert.add_argument("--domain", help="The name of the domain, and of its folder.")
    convert.add_argument("--data_path", default="atomic_data")
    _add_options(convert, ConvertOptions)

    train = command(_train, "Train and test a model, and save it.")
    train.add_argument(
        "--model", "-m", help="CrossRank, PTUPCDR, CMF and more, one of RecBole's, or module:Class."
    )
    train.add_argument(
        "--dataset", "-d", help="One ordinary dataset, in place of --source_domain and --target_domain."
    )
    train.add_argument(
        "--config_files", nargs="+", action="extend", default=[], help="YAML files; later ones win."
    )

    predict = command(_predict, "Predict ratings for pairs of user and item.")
    predict.add_argument("--pairs", required=True, help="A file with user_id and item_id.")
    recommend = command(_recommend, "List the best target items for users.")
    recommend.add_argument("--topk", type=int, default=10)
    recommend.add_argument("--allowed", type=Path, help="A file of the only item ids that may be listed.")
    recommend.add_argument(
        "--excluded",
        type=Path,
        help="A file of item ids that may not be listed; with a user column, for those users.",
    )
    recommend.add_argument(
        "--reasons", type=int, default=0, help="Name this many history items for each listed one."
    )
    recommend.add_argument(
        "--new_items", type=Path, help="A file of items that came after training, with their content."
    )
    recommend.add_argument("--scheduler", help="The address of a Dask scheduler, for a large batch.")
    explain = command(_explain, "Show which source items PTUPCDR weighted for users.")
    for asking in (recommend, explain):
        who = asking.add_mutually_exclusive_group(required=True)
        who.add_argument("--users", type=Path, help="A file of user ids.")
        who.add_argument("--user", action="append", help="One user's id; may be repeated.")
    for asking in (predict, recommend, explain):
        asking.add_argument("run", help="The folder that `cdr train` wrote.")
        asking.add_argument("--history", help="New source rows. With several sources: --history.DOMAIN=FILE.")
        if asking is not explain:
            asking.add_argument("--target_history", help="New target rows.")
        asking.add_argument(
            "--output", help="A .csv, .tsv, .jsonl or .parquet file; by default the answer is printed."
        )
        _add_options(asking, ReadOptions)

    export = command(_export, "Write user and item vectors as Parquet, for a vector index.")
    export.add_argument("run")
    export.add_argument("--output_dir", "--output", required=True)

    serve = command(_serve, "Answer over HTTP, and take up each new model in the run's folder.")
    serve.add_argument("run")
    serve.add_argument("--host", default="127.0.0.1", help="Beyond loopback, set a token in CDR_TOKEN.")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument(
        "--workers", type=int, default=1, help="Processes, each with its own copy of the model."
    )

    for loading in (predict, recommend, explain, export, serve):
        loading.add_argument("--model", help=OWN_MODEL_HELP)

    evaluate = command(_evaluate, "Score a saved run, or another tool's answers, on later rows.")
    evaluate.add_argument("run", nargs="?", help="The folder that `cdr train` wrote.")
    evaluate.add_argument("--test_file", required=True, help="Target rows that training did not have.")
    evaluate.add_argument("--lists", help="Another tool's user_id, rank and item_id.")
    evaluate.add_argument("--predictions", help="Another tool's user_id, item_id and prediction.")
    evaluate.add_argument(
        "--train_file", help="The rows that the other tool was trained on, for the baselines."
    )
    evaluate.add_argument("--model", help=OWN_MODEL_HELP)
    evaluate.add_argument("--output", help="A .json file for the figures.")
    _add_options(evaluate, ReadOptions)
    evaluate.epilog = "metrics, topk, eval_args and average_over can follow as --key=value."

    benchmark = command(_benchmark, "Run a grid of models, tasks and seeds, and print its table.")
    benchmark.add_argument("grid", help="A YAML file; docs/benchmark.md describes it.")
    benchmark.add_argument("--output_dir", help="Where results go. Running again with the same one resumes.")
    benchmark.add_argument(
        "--workers", type=int, help="Local processes; by default one for each GPU or core."
    )
    benchmark.add_argument("--scheduler", help="The address of a Dask scheduler to run on.")
    report = command(_report, "Write a benchmark's page and figures.")
    report.add_argument("folder", help="The folder that `cdr benchmark` wrote.")
    report.add_argument("--output_dir", help="By default the benchmark's folder.")
    return parser, commands.choices


def _add_options(parser: argparse.ArgumentParser, options: Any) -> None:
    group = parser.add_argument_group("reading files")
    for option in fields(options):
        group.add_argument(f"--{option.name}", metavar="", help=option.metadata["help"].replace("%", "%%"))


def _given(arguments: argparse.Namespace, options: Any) -> dict[str, Any]:
    return {option.name: getattr(arguments, option.name) for option in fields(options)}


def _demo(arguments: argparse.Namespace) -> None:
    from recbole_cdr_plugin.runs.demo import demo_lists
    from recbole_cdr_plugin.runs.run import printed

    print("MovieLens-100k: predicting dramas for users known only by their other films.", file=sys.stderr)
    _console.setLevel(logging.WARNING)
    print(printed(api.demo(**arguments.settings)), flush=True)
    print("\nCrossRank's dramas for two new users, who bring five other films each:", file=sys.stderr)
    folders = {
        key: arguments.settings[key] for key in ("data_path", "output_dir") if key in arguments.settings
    }
    print(demo_lists(**folders).to_string())


def _convert(arguments: argparse.Namespace) -> None:
    print(
        api.convert(
            arguments.file, arguments.domain, arguments.data_path, **_given(arguments, ConvertOptions)
        )
    )


def _train(arguments: argparse.Namespace) -> None:
    reuse_freed_memory()
    # RecBole's script takes several files as one word with spaces.
    files = [
        name for word in arguments.config_files for name in ([word] if Path(word).exists() else word.split())
    ]
    dataset = {"dataset": arguments.dataset} if arguments.dataset else {}
    print(api.train(arguments.model, files, **dataset, **arguments.settings))


def _asking(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.history and arguments.histories:
        raise SettingsError("Give either --history or --history.DOMAIN.")
    return {
        "history": arguments.history or arguments.histories or None,
        "options": ReadOptions(**_given(arguments, ReadOptions)),
    }


def _predict(arguments: argparse.Namespace) -> None:
    model = api.Recommender(arguments.run, arguments.model)
    _answer(
        model.predict(arguments.pairs, target_history=arguments.target_history, **_asking(arguments)),
        arguments,
    )


def _recommend(arguments: argparse.Namespace) -> None:
    given = {
        name: getattr(arguments, name)
        for name in ("topk", "target_history", "allowed", "excluded", "reasons", "scheduler")
    }
    model = api.Recommender(arguments.run, arguments.model)
    if arguments.new_items:
        model = model.with_items(arguments.new_items, ReadOptions(**_given(arguments, ReadOptions)))
    _answer(model.recommend(arguments.users or arguments.user, **given, **_asking(arguments)), arguments)


def _explain(arguments: argparse.Namespace) -> None:
    _answer(
        api.Recommender(arguments.run, arguments.model).explain(
            arguments.users or arguments.user, **_asking(arguments)
        ),
        arguments,
    )


def _answer(frame: Any, arguments: argparse.Namespace) -> None:
    from recbole_cdr_plugin.serving.output import write_answer, write_csv

    if arguments.output:
        write_answer(frame, arguments.output)
        bases = frame["basis"].value_counts().items() if "basis" in frame else []
        counted = "".join(f"; {basis}: {count:,}" for basis, count in bases)
        print(f"Wrote {len(frame):,} rows to {arguments.output}{counted}", file=sys.stderr)
    elif sys.stdout.isatty():
        print(frame.to_string(index=False, max_rows=200))
    else:
        write_csv(frame, sys.stdout.buffer)


def _export(arguments: argparse.Namespace) -> None:
    print("Wrote", *api.export(arguments.run, arguments.output_dir, arguments.model))


def _serve(arguments: argparse.Namespace) -> None:
    from recbole_cdr_plugin.server.launch import serve

    serve(arguments.run, arguments.host, arguments.port, arguments.workers, arguments.model)


def _evaluate(arguments: argparse.Namespace) -> None:
    from recbole_cdr_plugin.benchmark.evaluate import table_of
    from recbole_cdr_plugin.runs.run import printed

    if arguments.output and not arguments.output.lower().endswith(".json"):
        raise SettingsError("The figures are written as JSON. End the name of --output in .json.")
    given = {
        name: getattr(arguments, name)
        for name in ("test_file", "lists", "predictions", "train_file", "model")
    }
    options = ReadOptions(**_given(arguments, ReadOptions))
    result = api.evaluate(arguments.run, **given, options=options, **arguments.settings)
    if arguments.output:
        write_text(Path(arguments.output).expanduser(), json.dumps(result, indent=1) + "\n")
    print(printed(table_of(result)))


def _benchmark(arguments: argparse.Namespace) -> None:
    where = {name: getattr(arguments, name) for name in ("output_dir", "workers", "scheduler")}
    results = api.run_benchmark(arguments.grid, **where, **arguments.settings)
    print(results)
    if results.failures:
        raise TrainingError(f"{len(results.failures)} of the cells failed; they are listed above.")


def _report(arguments: argparse.Namespace) -> None:
    print("Wrote", api.write_report(arguments.folder, arguments.output_dir))


def _parse(words: Sequence[str]) -> argparse.Namespace | None:
    parser, commands = _parsers()
    if words and not words[0].startswith("-") and words[0] not in commands:
        raise unknown("command", words[0], commands)
    arguments, rest = parser.parse_known_args(words)
    if not arguments.command:
        parser.print_help()
        return None
    if arguments.command in TAKES_SETTINGS:
        arguments.settings = parse_settings(rest)
        return arguments
    arguments.histories = {}
    while rest and rest[0].startswith("--history.") and hasattr(arguments, "history"):
        domain, _, path = rest.pop(0).removeprefix("--history.").partition("=")
        arguments.histories[domain] = path or (rest.pop(0) if rest else "")
    if rest:
        raise unknown("option", rest[0].partition("=")[0], commands[arguments.command]._option_string_actions)
    return arguments


_console = logging.StreamHandler()  # on the root logger it would keep RecBole from setting up its own log


def main(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    logger = logging.getLogger("recbole_cdr_plugin")
    level = logger.level
    _console.stream, _console.level = sys.stderr, logging.INFO
    logger.addHandler(_console)
    logger.setLevel(logging.INFO)
    try:
        if arguments := _parse(sys.argv[1:] if words is None else words):
            arguments.handler(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `cdr recommend ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (CdrError, OSError, MemoryError) as error:
        print(f"cdr: {str(error) or 'Out of memory.'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("cdr: Interrupted. Nothing half-written is left.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(_console)
        logger.setLevel(level)
    return 0


def _report_thread_error(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread dies on a full disk, which the main thread reports."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


def run(words: Sequence[str] | None = None) -> NoReturn:
    """The program's entry point."""
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # redirected, it may have an encoding that lacks a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.filterwarnings("ignore", category=FutureWarning, module="recbole[.]")  # nothing a user can mend
    threading.excepthook = _report_thread_error
    gc.set_threshold(200_000, 20, 100)  # importing torch makes a million objects and no garbage
    status = main(words)
    gc.freeze()  # or the interpreter walks them all again on its way out
    sys.exit(status)
