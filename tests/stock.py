"""The stock packages on a torch network, called as their own documentation does: the oracles for parity."""

import numpy as np
import torch


def torch_predictor(net, device="cpu", dtype=torch.float32, channels_last=False):
    """uint8 N×H×W×3 to probabilities, for a module that expects ImageNet-normalised input."""
    mean = torch.tensor([0.485, 0.456, 0.406], device=device).view(1, 3, 1, 1)
    std = torch.tensor([0.229, 0.224, 0.225], device=device).view(1, 3, 1, 1)
    layout = torch.channels_last if channels_last else torch.contiguous_format

    @torch.inference_mode()
    def predict(images):
        pixels = torch.tensor(np.asarray(images)).to(device).permute(0, 3, 1, 2) / 255
        batch = ((pixels - mean) / std).to(dtype).contiguous(memory_format=layout)
        return net(batch).double().softmax(dim=1).cpu().numpy()

    return predict


def lime_weights(predict, image, target, seed, samples, features=100000, selection="auto", batch=10):
    """Weights by segment, R², and the segments."""
    from lime.lime_image import LimeImageExplainer

    found = LimeImageExplainer(random_state=seed, feature_selection=selection).explain_instance(
        image, predict, (target,), top_labels=None, num_samples=samples, num_features=features, batch_size=batch
    )
    weights = np.zeros(found.segments.max() + 1)
    for segment, weight in found.local_exp[target]:
        weights[segment] = weight
    return weights, found.score, found.segments


def shap_values(predict, image, target, seed, max_evals, width):
    """H×W, summed over channels."""
    import shap

    explainer = shap.Explainer(predict, shap.maskers.Image("blur(128,128)", image.shape))
    np.random.seed(seed)
    found = explainer(image[None], max_evals=max_evals, batch_size=width, outputs=[target], silent=True)
    return found.values[0, ..., 0].sum(axis=2)


def relative_l2(found, expected):
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def chest_densenet(path):
    import timm
    from safetensors.torch import load_file

    net = timm.create_model("densenet121", num_classes=3)
    net.load_state_dict(load_file(path))
    return net.eval()
