"""Runs SmolVLM in Hugging Face's `transformers`, which Boustro's version must agree with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from PIL import Image, ImageOps
from transformers import AutoModelForImageTextToText, AutoProcessor


@dataclass
class Greedy:
    """The result of greedy decoding."""

    tokens: list[int]
    text: str
    # For each step: by how much the best logit exceeds the second best.
    margins: list[float]


class Reference:
    """A model in 32 bits, which sees each photo as one tile."""

    def __init__(self, source: str, adapter: Path | None = None) -> None:
        self.processor: Any = AutoProcessor.from_pretrained(source, do_image_splitting=False)
        self.model: Any = AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32)
        if adapter:
            self.model = PeftModel.from_pretrained(self.model, adapter)
        self.model.eval()

    def inputs(self, photo: Path, prompt: str) -> Any:
        content = [{"type": "image"}, {"type": "text", "text": prompt}]
        chat = [{"role": "user", "content": content}]
        text = self.processor.apply_chat_template(chat, add_generation_prompt=True)
        image = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
        return self.processor(text=text, images=[image], return_tensors="pt")

    def generate(self, inputs: Any, steps: int, **options: Any) -> Any:
        return self.model.generate(
            **inputs,
            max_new_tokens=steps,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
            **options,
        )

    def greedy(self, photo: Path, prompt: str, steps: int) -> Greedy:
        inputs = self.inputs(photo, prompt)
        output = self.generate(inputs, steps)
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :].tolist()
        best = torch.cat(output.logits).topk(2).values
        text = self.processor.decode(tokens, skip_special_tokens=True)
        return Greedy(tokens, " ".join(text.split()), (best[:, 0] - best[:, 1]).tolist())
