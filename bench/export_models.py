"""Downloads or builds the networks of models.py, and writes each as ONNX, unless the folder has it already."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from peers.model_rows import BY_NAME, DETR_SIDES, LSTM_FEATURES, MODELS

Exporter = Callable[[Path], None]  # given an empty folder
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def download(repository: str, file: str, folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), folder / "model.onnx")


def by_optimum(repository: str, task: str, folder: Path, shapes: dict[str, int] | None = None) -> None:
    from optimum.exporters.onnx import main_export

    main_export(repository, folder, task=task, do_validation=False, **shapes or {})


def image_classifier(name: str, dynamo: bool, folder: Path, trained: bool = True) -> None:
    """`dynamo` chooses between PyTorch's two exporters. The newer one puts the weights in a file of their own."""
    import timm
    import torch

    torch.manual_seed(0)
    network = timm.create_model(name, pretrained=trained)
    if not trained:
        settle_batch_norms(network)
    open_batch: dict[str, Any] = (
        {"dynamic_shapes": ({0: "batch"},)}
        if dynamo
        else {"dynamic_axes": {"image": {0: "batch"}, "scores": {0: "batch"}}}
    )
    example = (torch.randn(2, 3, 224, 224),)
    names = {"input_names": ["image"], "output_names": ["scores"]}
    torch.onnx.export(network.eval(), example, folder / "model.onnx", dynamo=dynamo, **names, **open_batch)


def settle_batch_norms(network: Any) -> None:
    """Gives each the statistics of its input, as training does. Otherwise the signal would die out."""
    import torch

    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                layer.weight.uniform_(0.5, 1.5)
                layer.bias.normal_(0, 0.3)
        network.train()(torch.randn(8, 3, 224, 224))


def lstm_tagger(folder: Path) -> None:
    import torch

    class Tagger(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.lstm = torch.nn.LSTM(LSTM_FEATURES, 256, num_layers=2, bidirectional=True, batch_first=True)
            self.head = torch.nn.Linear(512, 32)

        def forward(self, features: Any) -> Any:
            return self.head(self.lstm(features)[0])

    torch.manual_seed(0)
    torch.onnx.export(
        Tagger().eval(),
        (torch.randn(1, 8, LSTM_FEATURES),),
        folder / "model.onnx",
        dynamo=False,
        input_names=["features"],
        output_names=["tags"],
        dynamic_axes={"features": {1: "steps"}, "tags": {1: "steps"}},
    )


# By folder, smallest first.
EXPORTERS: dict[str, Exporter] = {
    "minilm": partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_int8": partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": partial(download, "rhasspy/piper-voices", PIPER_VOICE),
    "lstm": lstm_tagger,
    "resnet18": partial(image_classifier, "resnet18.a1_in1k", False),
    "mobilenet_v2": partial(image_classifier, "mobilenetv2_100", False, trained=False),
    "mobilenet_v3": partial(image_classifier, "mobilenetv3_large_100", True, trained=False),
    "resnet50": partial(image_classifier, "resnet50.a1_in1k", True),
    "whisper": partial(by_optimum, "openai/whisper-tiny", "automatic-speech-recognition-with-past"),
    "distilgpt2": partial(by_optimum, "distilbert/distilgpt2", "text-generation-with-past"),
    "vit": partial(by_optimum, "google/vit-base-patch16-224", "image-classification"),
    "detr": partial(by_optimum, "facebook/detr-resnet-50", "object-detection", shapes=DETR_SIDES),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", metavar="REGEX", default="", help="only what the rows whose names match need")
    options, _ = parser.parse_known_args()  # the rest are for models.py
    chosen = [model for model in MODELS if re.search(options.only, model.name)]
    chosen += [BY_NAME[model.unquantised] for model in chosen if model.unquantised]
    needed = {Path(model.file).parent.name for model in chosen}
    options.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # tracing warns of every branch that it passes
    for name, export in EXPORTERS.items():
        if name in needed and not (options.folder / name).exists():
            print(f"Making {options.folder / name}", file=sys.stderr, flush=True)
            # Moved into place when whole, so that an interrupted export is made again.
            with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
                (partial_folder := Path(scratch) / name).mkdir()
                export(partial_folder)
                os.rename(partial_folder, options.folder / name)


if __name__ == "__main__":
    main()
