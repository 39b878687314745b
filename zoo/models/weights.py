"""Which of a model's tensors are saved: all but those that its backbones can supply again."""

from collections.abc import Collection, Mapping

from torch import Tensor, nn

from zoo.errors import UserError
from zoo.layers.backbone import Backbone


def own_weights(model: nn.Module) -> dict[str, Tensor]:
    """A tensor that is tied to another appears once."""
    backbones = [module for module in model.modules() if isinstance(module, Backbone)]
    pretrained = {id(tensor) for backbone in backbones for tensor in (*backbone.parameters(), *backbone.buffers())}
    weights = {
        name: tensor.detach()
        for name, tensor in model.named_parameters()
        if tensor.requires_grad or id(tensor) not in pretrained
    }
    for prefix, module in model.named_modules():
        for name, tensor in module.named_buffers(prefix, recurse=False):
            if id(tensor) not in pretrained and name.rpartition(".")[2] not in module._non_persistent_buffers_set:
                weights[name] = tensor
    return weights


def trained_names(model: nn.Module) -> set[str]:
    return {name for name, tensor in model.named_parameters() if tensor.requires_grad}


def restore_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Refuses weights that were trained in another shape."""
    shapes = {name: tensor.shape for name, tensor in (*model.named_parameters(), *model.named_buffers())}
    unfit: Collection[str] = [name for name, tensor in weights.items() if shapes.get(name) != tensor.shape]
    if odd := unfit or trained_names(model) - weights.keys():
        raise UserError(f"the saved weights do not fit the model's settings, at {min(odd)}")
    model.load_state_dict(weights, strict=False)


def check_backbones(ours: Mapping[str, Mapping[str, str]], saved: Mapping[str, Mapping[str, str]]) -> None:
    for key, backbone in ours.items():
        if saved.get(key, {}).get("fingerprint") != backbone["fingerprint"]:
            raise UserError(f"the backbone '{backbone['name']}' has changed since this model was trained on it")
