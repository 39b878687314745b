"""Tiny random search models, since tests never reach the hub."""

import pytest
import torch
import transformers


@pytest.fixture(scope="session", autouse=True)
def search_models(backbones):
    bert, reranker = backbones / "bert", backbones / "reranker"
    # At the usual scale of weights its scores are near zero, so that the words decide the order.
    config = transformers.AutoConfig.from_pretrained(bert, num_labels=1, initializer_range=0.02)
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(reranker)
    transformers.AutoTokenizer.from_pretrained(bert).save_pretrained(reranker)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_EMBEDDER", str(reranker))
        patch.setenv("ZOO_RERANKER", str(reranker))
        yield


def write_notes(folder, count):
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.md").write_text(f"The bridge in town {number} is old. Carts and walkers cross it daily.")
    return folder
