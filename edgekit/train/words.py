"""The word model: a net that names the letter at each step along a word, trained with CTC."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.data.words.composed import Scribe, texts
from edgekit.data.words.writing import Written
from edgekit.runtime.files import write_bytes
from edgekit.runtime.progress import Progress
from edgekit.train.loop import decay_groups, rate
from edgekit.train.muon import Muon
from edgekit.train.network import pack, unpack
from edgekit.words.alphabet import NOTHING, indices
from edgekit.words.decoding import collapsed
from edgekit.words.joined import HEIGHT, STRIDE
from edgekit.words.scoring import distance

ROUND_WORDS = 8192
_BATCH = 32
_WIDEST = 320
_LEARNING_RATE = 0.005
_WEIGHT_DECAY = 0.03
_PLACE_SHARE = 0.3


class Batch(NamedTuple):
    pixels: Tensor  # (B, HEIGHT, W, 1)
    spellings: list[Tensor]
    """From left to right."""
    present: Tensor
    """Which symbols lie at each step, (B, W / STRIDE, symbols)."""


class WordNet(nn.Module):
    """Raw pixels, (N, HEIGHT, W, 1), to logits, (N, W / STRIDE, symbols and nothing)."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes = nn.Sequential(
            *_conv(1, 16, (4, 4), (2, 2), (1, 1)),
            *_conv(16, 32, (3, 3), (2, 2), (1, 1)),
            *_conv(32, 32, (3, 3), (1, 1), (1, 1)),
            *_conv(32, 64, (3, 3), (2, 1), (1, 1)),
            *_conv(64, 64, (3, 3), (1, 1), (1, 1)),
            *_conv(64, 96, (3, 3), (2, 1), (1, 1)),
            *_conv(96, 160, (HEIGHT // 16, 1), (1, 1), (0, 0)),
        )
        self.neighbours = nn.ModuleList(
            nn.Sequential(*_conv(160, 160, (1, 3), (1, 1), (0, reach), (1, reach)))
            for reach in (1, 2, 3)
        )
        self.head, self.scale = nn.Linear(160, NOTHING + 1), 1 / 255

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2)
        features = self.shapes(images if self.scale == 1 else images * self.scale)
        for layer in self.neighbours:
            features = features + layer(features)
        logits: Tensor = self.head(features.permute(0, 2, 3, 1).flatten(1, 2))
        return logits


def _conv(before: int, after: int, *geometry: Any) -> list[nn.Module]:
    conv = nn.Conv2d(before, after, *geometry, bias=False)  # type: ignore[misc]
    return [conv, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]


def train(
    scribe: Scribe, held: Scribe, rounds: int, checkpoint: Path, progress: Progress
) -> WordNet:
    """Every word is seen once. A killed training goes on from its last round."""
    torch.manual_seed(0)
    model = WordNet().to(memory_format=torch.channels_last)
    optimiser, first = Muon(decay_groups(model, _WEIGHT_DECAY), 0.9), 0
    if checkpoint.exists():
        saved: dict[str, Any] = unpack(checkpoint.read_bytes())
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["rounds"]
    validation = list(batches(held, 512, rounds))
    for done in range(first, rounds):
        model.train()
        for step, batch in enumerate(batches(scribe, ROUND_WORDS, done)):
            share = (done + (step + 0.5) * _BATCH / ROUND_WORDS) / rounds
            for group in optimiser.param_groups:
                group["lr"] = _LEARNING_RATE * rate("one-cycle", share)
            optimiser.zero_grad()
            _loss(model(batch.pixels), batch).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
        write_bytes(checkpoint, pack(state | {"rounds": done + 1}))
        with torch.no_grad():
            wrong = error_rate([model.eval()(batch.pixels) for batch in validation], validation)
        progress("words", done + 1, rounds, f"{wrong:.1%} of validation letters wrong")
    return model.eval()


def batches(scribe: Scribe, count: int, seed: int) -> Iterator[Batch]:
    """Words of about the same width go together."""
    random = np.random.default_rng(seed)
    words = ((text, scribe.write(text, random)) for text in texts(random))
    fitting = islice((word for word in words if word[1].pixels.shape[1] <= _WIDEST), count)
    ordered = sorted(fitting, key=lambda word: word[1].pixels.shape[1] * random.uniform(0.9, 1.1))
    for start in random.permutation(range(0, count, _BATCH)):
        yield _batch(ordered[start : start + _BATCH])


def error_rate(scores: Sequence[Tensor], truths: Sequence[Batch]) -> float:
    """By the likeliest outcome at each step."""
    wrong = total = 0
    for likeliest, batch in zip((each.argmax(2) for each in scores), truths, strict=True):
        for steps, spelling in zip(likeliest, batch.spellings, strict=True):
            read, _ = collapsed(steps.tolist())
            wrong, total = wrong + distance(read, spelling.tolist()), total + len(spelling)
    return wrong / total


def _batch(words: Sequence[tuple[str, Written]]) -> Batch:
    # Few different widths, as PyTorch prepares its kernels anew for each.
    width = -(-max(word.pixels.shape[1] for _, word in words) // 16) * 16
    pixels = np.zeros((len(words), HEIGHT, width, 1), np.float32)
    present = np.zeros((len(words), width // STRIDE, NOTHING), bool)
    spellings = []
    for row, (text, word) in enumerate(words):
        pixels[row, :, : word.pixels.shape[1], 0] = word.pixels
        spellings.append(torch.tensor(indices(text)[::-1].tolist()))
        for symbol, (left, right) in zip(indices(text), word.spans, strict=True):
            present[row, int(left / STRIDE) : int(right / STRIDE) + 1, symbol] = True
    return Batch(torch.from_numpy(pixels), spellings, torch.from_numpy(present))


def _loss(logits: Tensor, batch: Batch) -> Tensor:
    """CTC leaves open where a letter is named. The second term keeps that within the letter."""
    lengths = list(map(len, batch.spellings))
    spelling = functional.ctc_loss(
        logits.log_softmax(2).transpose(0, 1),
        torch.cat(batch.spellings),
        torch.full((len(logits),), logits.shape[1]),
        torch.tensor(lengths),
        NOTHING,
        "sum",
        zero_infinity=True,
    )
    inked = batch.present.any(2)
    symbols = logits[inked][:, :NOTHING].log_softmax(1)  # (steps, symbols)
    place = -symbols.masked_fill(~batch.present[inked], -1e4).logsumexp(1).mean()
    return spelling / sum(lengths) + _PLACE_SHARE * place
