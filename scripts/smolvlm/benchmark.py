"""Times SmolVLM-256M in `transformers` and in Boustro, in alternating rounds."""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

from reference import Reference

PHOTO = Path(__file__).parents[2] / "assets/photos/beach-cocktail.jpg"
PROMPT = "Describe this image in one sentence."
# As in `boustro bench --only pretrained`.
TOKENS = 20


def time_transformers(reference: Reference) -> dict[str, float]:
    """From the photo to its last token, and from one token to the next."""
    steps: list[float] = []
    hook = reference.model.lm_head.register_forward_hook(
        lambda *_: steps.append(time.perf_counter())
    )
    start = time.perf_counter()
    reference.generate(reference.inputs(PHOTO, PROMPT), TOKENS, min_new_tokens=TOKENS)
    hook.remove()
    return {
        "photo_ms": 1e3 * (steps[-1] - start),
        "token_ms": 1e3 * (steps[-1] - steps[0]) / (TOKENS - 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boustro", default="boustro")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    reference = Reference("HuggingFaceTB/SmolVLM-256M-Instruct")
    time_transformers(reference)
    command = [args.boustro, "bench", "--only", "pretrained", "--device", "cpu", "--json"]
    theirs, ours = [], []
    for _ in range(args.rounds):
        theirs += [time_transformers(reference) for _ in range(3)]
        ours.append(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
    for key in [key for key in ours[0] if key.endswith("_ms")]:
        own = statistics.median(report[key] for report in ours)
        line = f"{key:<20}{own:9.1f}"
        if key in theirs[0]:
            other = statistics.median(report[key] for report in theirs)
            line += f"  against {other:.1f}: {other / own:.2f} times as fast"
        print(line)


if __name__ == "__main__":
    main()
