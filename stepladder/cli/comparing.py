"""Commands that train several runs and compare them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import stepladder
from stepladder.cli.options import Only, Out, Overrides, Plugins, Recipe, split_commas

if TYPE_CHECKING:
    from stepladder.artifacts.comparison import Comparison

commands = typer.Typer()

Jobs = Annotated[
    int | None,
    Option(min=1, help="How many runs train at a time. By default one for each GPU, or else one for each core."),
]
Cluster = Annotated[
    str | None,
    Option(
        "--ray",
        metavar="ADDRESS",
        help="Train on the Ray cluster at this address, or auto.",
    ),
]


@commands.command()
def demo(overrides: Overrides = None, out: Out = Path("runs/demo")) -> None:
    """Train with and without a curriculum at equal compute, offline, and write a report."""
    _report([stepladder.demo(*overrides or (), out=out)], out)


@commands.command()
def compare(
    recipe: Recipe,
    out: Out,
    overrides: Overrides = None,
    seeds: Annotated[int, Option(min=1, help="How many times each arm is trained, with a new seed each time.")] = 3,
    against: Annotated[
        list[str] | None,
        Option(
            help="What to compare with, separated by commas: the recipe's variants, or the controls baseline, "
            "equal-compute, equal-examples, reversed, shuffled, easiest and single-levels. By default, all. "
            "NAME@SHARE trains one for that share of the recipe's compute, as in reversed@1 or recipe@1/2."
        ),
    ] = None,
    jobs: Jobs = None,
    ray: Cluster = None,
    plugins: Plugins = None,
) -> None:
    """Train a recipe beside its controls and variants, and say whether it beats them."""
    chosen = split_commas(against)
    found = stepladder.compare(recipe, *overrides or (), out=out, seeds=seeds, against=chosen, jobs=jobs, ray=ray)
    _report([found], out)


@commands.command()
def bench(
    suite: Annotated[str, Argument(help="The name of a built-in suite, or a YAML file.")],
    out: Out,
    overrides: Overrides = None,
    only: Only = None,
    jobs: Jobs = None,
    ray: Cluster = None,
    plugins: Plugins = None,
) -> None:
    """Run a suite of comparisons, and write one report."""
    _report(stepladder.bench(suite, *overrides or (), out=out, only=split_commas(only), jobs=jobs, ray=ray), out)


def _report(comparisons: "list[Comparison]", folder: Path) -> None:
    from stepladder.cli.display import print_comparisons

    print_comparisons(comparisons, folder)
    if any(comparison.failures for comparison in comparisons):
        raise typer.Exit(1)
