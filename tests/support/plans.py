"""Resolves a stack for made-up hardware."""

import pytest

from wingpu.catalog.load import load_catalog
from wingpu.catalog.plan import Card, Hardware
from wingpu.catalog.resolve import resolve
from wingpu.sandbox.standins import zipped
from wingpu.stack.parse import parse_stack


def plan(stack, *cards, driver="581.80", windows="10", catalog=(), **present):
    cards = tuple(card if isinstance(card, Card) else Card(card) for card in cards)
    hardware = Hardware(cards, driver, windows, **present) if cards else None
    return resolve(parse_stack(stack, "test"), load_catalog(catalog), hardware)


def env(**keys):
    return {"envs": {"e": keys}}


def refusal(kind, *arguments, **options):
    with pytest.raises(kind) as caught:
        plan(*arguments, **options)
    return str(caught.value)


def cudnn_zip(version, *more):
    """An archive of cuDNN 7, whose files hold only its version."""
    parts = zip(("MAJOR", "MINOR", "PATCHLEVEL"), version.split("."), strict=True)
    header = "".join(f"#define CUDNN_{name} {number}\n" for name, number in parts)
    return zipped({"include/cudnn.h": header, **dict.fromkeys(["bin/cudnn64_7.dll", *more], version)})
