"""Checks that Boustro's greedy captions are those of `transformers`, except at near ties."""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from reference import Greedy, Reference

STEPS = 40
# Two logits that are closer than this may swap places through rounding.
NEAR_TIE = 0.05


def first_difference(reference: Reference, expected: Greedy, caption: str) -> int:
    """The first step of `expected` that `caption` does not follow."""
    for step in range(len(expected.tokens)):
        text = reference.processor.decode(expected.tokens[: step + 1], skip_special_tokens=True)
        if not caption.startswith(" ".join(text.split())):
            return step
    return len(expected.tokens) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--boustro", default="boustro")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--prompt", default="Describe this image in one sentence.")
    parser.add_argument("--run", help="a fine-tuned run, for Boustro")
    parser.add_argument("--adapter", type=Path, help="what `boustro convert` made of it, for PEFT")
    parser.add_argument("--keep", type=Path, help="keeps the reference's captions for a rerun")
    args = parser.parse_args()

    reference = Reference(args.model, args.adapter)
    if args.keep and args.keep.exists():
        expected = [Greedy(**entry) for entry in json.loads(args.keep.read_text())]
    else:
        expected = [reference.greedy(photo, args.prompt, STEPS) for photo in args.photos]
        if args.keep:
            args.keep.write_text(json.dumps([asdict(greedy) for greedy in expected]))

    options = ["--model", args.run or args.model, "--prompt", args.prompt, "--beam", "1"]
    command = [args.boustro, "caption", *args.photos, *options, "--max-length", str(STEPS)]
    results = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    margins = []
    for photo, greedy, result in zip(args.photos, expected, results, strict=True):
        if result["caption"] != greedy.text:
            margins.append(greedy.margins[first_difference(reference, greedy, result["caption"])])
            print(f"{photo}: margin {margins[-1]:.4f}\n  {greedy.text}\n  {result['caption']}")
    faults = sum(margin >= NEAR_TIE for margin in margins)
    print(f"{len(margins)} of {len(expected)} captions differ, {faults} of them without a near tie")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
