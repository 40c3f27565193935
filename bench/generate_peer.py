"""A Llama's pass over a prompt in PyTorch: generate_peer.py FOLDER THREADS ID... prints seconds and the next token.

It is in float32, since bfloat16 is slower on processors that lack its instructions.
"""

import json
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional


class Llama:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = {name: w.float() for name, w in load_file(folder / "model.safetensors").items()}
        self.depth = self.config.get("head_dim") or self.config["hidden_size"] // self.config["num_attention_heads"]

    def linear(self, x: torch.Tensor, module: str) -> torch.Tensor:
        return functional.linear(x, self.weights[f"{module}.weight"])

    def norm(self, x: torch.Tensor, module: str) -> torch.Tensor:
        return functional.rms_norm(x, x.shape[-1:], self.weights[f"{module}.weight"], self.config["rms_norm_eps"])

    def attend(self, x: torch.Tensor, module: str, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        q, k, v = (self.linear(x, f"{module}.{n}_proj").view(1, len(x), -1, self.depth).transpose(1, 2) for n in "qkv")
        q, k = (h * cos + h.roll(self.depth // 2, -1) * sin for h in (q, k))
        seen = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.linear(seen.transpose(1, 2).reshape(len(x), -1), f"{module}.o_proj")

    def next_token(self, ids: list[int]) -> int:
        frequencies = self.config["rope_theta"] ** (-torch.arange(0, self.depth, 2) / self.depth)
        angles = torch.arange(len(ids))[:, None] * frequencies
        cos, sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)
        x = self.weights["model.embed_tokens.weight"][ids]
        for layer in (f"model.layers.{i}" for i in range(self.config["num_hidden_layers"])):
            x += self.attend(self.norm(x, f"{layer}.input_layernorm"), f"{layer}.self_attn", cos, sin)
            normal = self.norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (self.linear(normal, f"{layer}.mlp.{name}_proj") for name in ("gate", "up"))
            x += self.linear(functional.silu(gate, inplace=True).mul_(up), f"{layer}.mlp.down_proj")
        output = "model.embed_tokens" if self.config.get("tie_word_embeddings") else "lm_head"
        return int(self.linear(self.norm(x[-1], "model.norm"), output).argmax())


def main() -> None:
    torch.set_num_threads(int(sys.argv[2]))
    model, ids = Llama(Path(sys.argv[1])), list(map(int, sys.argv[3:]))
    with torch.inference_mode():
        model.next_token(ids)
        start = time.perf_counter()
        token = model.next_token(ids)
        print(time.perf_counter() - start, token)


if __name__ == "__main__":
    main()
