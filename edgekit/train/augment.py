"""Random changes that keep an image's class, made to a whole batch at once."""

import torch
from torch import Tensor
from torch.nn import functional

from edgekit.runtime.preprocess import Kind


def augment(pixels: Tensor, kind: Kind, warp: bool) -> Tensor:
    """Take and return (N, H, W, C), from 0 to 255. Nothing is mirrored: letters would change."""
    images = pixels.permute(0, 3, 1, 2)
    # The nearest pixel leaves thin strokes as sharp as they were.
    affine, mode = (_warps(images, kind), "bilinear") if warp else (_shifts(images), "nearest")
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    padding = "border" if kind == "photo" else "zeros"
    images = functional.grid_sample(images, grid, mode, padding, align_corners=False)
    images = {"ink": _vary_pen, "letter": _vary_pressure, "photo": _vary_light}[kind](images)
    return images.clamp(0, 255).permute(0, 2, 3, 1)


def _warps(images: Tensor, kind: Kind) -> Tensor:
    # Rows give x and y; columns are their share of x, their share of y, and a shift.
    affine = 0.12 * _uniform(images, -1, 1, (2, 3))
    affine[:, 0, 1] *= 1.5  # the slants may go further
    affine[:, 1, 0] *= 1.5
    if kind == "letter":  # it fills its frame, so a long shift would cut its dots off
        affine[:, :, 2] *= 0.5
    affine += torch.eye(2, 3, device=images.device)
    affine[:, :, :2] *= _uniform(images, 0.9, 1.1, (1, 1))
    return affine


def _shifts(images: Tensor) -> Tensor:
    affine = torch.eye(2, 3, device=images.device).repeat(len(images), 1, 1)
    affine[:, :, 2] = _uniform(images, -0.16, 0.16, (2,))
    return affine


def _vary_pen(images: Tensor) -> Tensor:
    """Undo the warp's blur by a random amount, up to the hard edges of a thresholded scan."""
    hardness = 1 + 12 * _uniform(images, 0, 1) ** 6
    edge = _uniform(images, 50, 150)
    return (images - edge) * hardness + edge


def _vary_pressure(images: Tensor) -> Tensor:
    """Gently, as hard edges would erase the faint dots of a small scan."""
    floor = 40 * _uniform(images, 0, 1) ** 3
    return (images - floor) * (_uniform(images, 0.95, 1.25) + floor / 50)


def _vary_light(images: Tensor) -> Tensor:
    mean = images.mean(dim=(1, 2, 3), keepdim=True)
    return (images - mean) * _uniform(images, 0.8, 1.2) + mean * _uniform(images, 0.8, 1.2)


def _uniform(images: Tensor, low: float, high: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
    """One draw of `shape` for each image."""
    return images.new_empty(len(images), *shape).uniform_(low, high)
