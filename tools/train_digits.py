"""Trains the network of the digits example, and writes examples/data/digits.onnx. It needs PyTorch and onnx."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

DATA = Path(__file__).parent.parent / "examples" / "data"
N_TRAINING = 1200  # examples/digits.c tests on the rest
EPOCHS, BATCH = 40, 50


class Network(nn.Module):  # type: ignore[misc]
    """Takes the table's rows as they are: 64 bytes, from 0 to 16."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(*self.block(1, 16), *self.block(16, 32))
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(32 * 2 * 2, 10))

    @staticmethod
    def block(inputs: int, outputs: int) -> list[Any]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    def forward(self, images: Any) -> Any:
        return self.head(self.features(images.float().reshape(-1, 1, 8, 8) / 16))


def train(images: Any, labels: Any) -> Any:
    network = Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=EPOCHS * len(images) // BATCH)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch], label_smoothing=0.1).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    images = torch.from_numpy(np.load(DATA / "digits.npy"))
    labels = torch.from_numpy(np.load(DATA / "digit_labels.npy")).long()
    network = train(images[:N_TRAINING], labels[:N_TRAINING])
    right = network(images[N_TRAINING:]).argmax(-1) == labels[N_TRAINING:]
    print(f"{right.sum()} of {len(right)} held-out digits are right")
    # The tracing exporter, since the newer one records this machine's paths in the file.
    torch.onnx.export(
        network,
        (images[:2],),
        DATA / "digits.onnx",
        dynamo=False,
        opset_version=17,
        input_names=["images"],
        output_names=["scores"],
        dynamic_axes={"images": {0: "batch"}, "scores": {0: "batch"}},
    )


if __name__ == "__main__":
    main()
