"""Writes tests/fixtures/tiny-smolvlm: a tiny random model, and what `transformers` makes of it."""

import json
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoProcessor,
    Idefics3Config,
    Idefics3ForConditionalGeneration,
    PreTrainedTokenizerFast,
)

from reference import Reference

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "tests/fixtures/tiny-smolvlm"
PROMPT = "Describe the photo."
STEPS = 12
END = "<end_of_utterance>"
SPECIAL = ["<|im_start|>", "<global-img>", "<fake_token_around_image>", "<image>", END]
# The tokenizer learns its merges from this text.
TEXT = """User: Describe the photo. Assistant: A dog runs in the snow with a red ball. The cat sits
on a table near the window. Two birds stand on a rock, and a man rides a horse by the water."""


def make_tokenizer() -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    bytes_first = pre_tokenizers.ByteLevel(add_prefix_space=False)
    digits = pre_tokenizers.Digits(individual_digits=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([digits, bytes_first])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    trainer = trainers.BpeTrainer(vocab_size=347, initial_alphabet=alphabet)
    tokenizer.train_from_iterator([TEXT], trainer)
    tokenizer.add_special_tokens(SPECIAL)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END, pad_token=END)


def make_model(tokenizer: PreTrainedTokenizerFast) -> Idefics3ForConditionalGeneration:
    shared = {"num_hidden_layers": 2, "intermediate_size": 48}
    vision = {"hidden_size": 16, "num_attention_heads": 2, "image_size": 64, "patch_size": 8}
    text = {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    rest = {"model_type": "llama", "vocab_size": len(tokenizer), "rope_theta": 100.0}
    config = Idefics3Config(
        vision_config=shared | vision,
        text_config=shared | text | rest,
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.eos_token_id,
    )
    model = Idefics3ForConditionalGeneration(config)
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        is_gain = "norm" in name and name.endswith("weight")
        weight.data = torch.randn_like(weight) * 0.2 + is_gain
    # Longer tokens are favoured, so that the captions are made of letters.
    model.lm_head.weight.data[256:] *= 4
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    return model.to(torch.bfloat16)


def main() -> None:
    tokenizer = make_tokenizer()
    make_model(tokenizer).save_pretrained(FOLDER)
    real = AutoProcessor.from_pretrained("HuggingFaceTB/SmolVLM-256M-Instruct")
    real.image_processor.size = {"longest_edge": 256}
    real.image_processor.max_image_size = {"longest_edge": 64}
    parts = (real.image_processor, tokenizer)
    # The chat format of the real models, for one photo and one instruction.
    user = "{{ messages[0]['content'][1]['text'] }}"
    template = f"<|im_start|>User:<image>{user}{END}\nAssistant:"
    type(real)(*parts, image_seq_len=16, chat_template=template).save_pretrained(FOLDER)
    source = min((ROOT / "assets/photos").glob("*.jpg"))
    Image.open(source).resize((97, 61)).save(FOLDER / "photo.png")

    reference = Reference(str(FOLDER))
    inputs = reference.inputs(FOLDER / "photo.png", PROMPT)
    inner, pixels = reference.model.model, inputs["pixel_values"][0]
    with torch.no_grad():
        features = inner.connector(inner.vision_model(pixels).last_hidden_state)[0]
    logits = torch.cat(reference.generate(inputs, STEPS).logits)
    tensors = {"pixels": pixels[0].contiguous(), "features": features, "logits": logits}
    greedy = reference.greedy(FOLDER / "photo.png", PROMPT, STEPS)
    notes = {"prompt": PROMPT, "tokens": json.dumps(greedy.tokens), "text": greedy.text}
    save_file(tensors, FOLDER / "expected.safetensors", notes)


if __name__ == "__main__":
    main()
