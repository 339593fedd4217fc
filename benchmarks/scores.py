"""What the two model benchmarks share."""

import argparse


def grid_scores(grey):
    """Of a picture whose sides are multiples of 72 pixels, on the network's own grid."""
    for what, period in (
        ("pattern that repeats every 8 px, in grey levels RMS", 8),
        ("the same for a period of 9 px, as chance", 9),
    ):
        yield what, grey.reshape(len(grey) // period, period, -1, period).mean((0, 2)).std()


def print_scores(kind, model, description):
    """Run the methods of the class `kind` that start with ``score_`` and yield (what, figure)."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", nargs="?", default=model)
    parser.add_argument("--select", action="store_true")
    every = [name.removeprefix("score_") for name in vars(kind) if name.startswith("score_")]
    parser.add_argument("--only", nargs="+", choices=every, default=every)
    arguments = parser.parse_args()
    bench = kind(arguments.model, arguments.select)
    print("| Measure | Figure |\n|---|---|")
    for name in arguments.only:
        for what, figure in getattr(bench, f"score_{name}")():
            print(f"| {what} | {figure:.3g} |", flush=True)
