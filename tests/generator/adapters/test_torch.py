"""PyTorch modules as models. PyTorch is optional and large, so only `.ci/run` installs it."""

import numpy as np
import pytest

import cogsim
from cogsim import Classifier, CogsimError
from tests.generator.adapters.gradients import assert_gradient_matches_finite_differences

torch = pytest.importorskip("torch")
nn = torch.nn

IMAGES = np.random.default_rng(0).random((40, 1, 3, 3))
ROWS = IMAGES.reshape(40, 9)


def build_cnn(output_count=3, *final_layers):
    torch.manual_seed(0)
    layers = [nn.Conv2d(1, 4, 2), nn.BatchNorm2d(4), nn.Tanh(), nn.Dropout(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(16, output_count), *final_layers).double()


@pytest.mark.parametrize("output_count", [1, 2, 3])
def test_autograd_matches_finite_differences(output_count):
    assert_gradient_matches_finite_differences(
        Classifier(build_cnn(output_count), inputs=IMAGES, outputs="logits"), ROWS[:8], 1e-4
    )


@pytest.mark.parametrize("final_layer", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)])
def test_softmax_is_applied_once(final_layer):
    expected = build_cnn().eval()(torch.tensor(IMAGES)).softmax(1).detach()
    evidence = Classifier(build_cnn(3, final_layer), inputs=IMAGES).evidence(ROWS)
    np.testing.assert_allclose(evidence, expected, atol=1e-9)


def test_ambiguous_output_kind_raises_error():
    with pytest.raises(CogsimError, match='give outputs="probabilities" or "logits"'):
        Classifier(build_cnn(1, nn.Sigmoid()), inputs=IMAGES)


@pytest.mark.parametrize("context", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_sampling_leaves_module_unchanged(context):
    module = build_cnn()
    module[2].eval()
    module[0].weight.grad = torch.ones_like(module[0].weight)
    state = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    modes = [submodule.training for submodule in module.modules()]
    with context():
        chains = cogsim.Mala().sample(Classifier(module, inputs=IMAGES), 0, steps=20, chains=4)
    assert chains.acceptance_rate.min() > 0
    assert [submodule.training for submodule in module.modules()] == modes
    assert all(torch.equal(tensor, state[name]) for name, tensor in module.state_dict().items())
    assert (module[0].weight.grad == 1).all()
    assert all(tensor.grad is None for tensor in list(module.parameters())[1:])


def test_wrong_shape_and_nan_raise_errors():
    with pytest.raises(CogsimError, match=r"failed on inputs of shape \(37, 9\)"):
        Classifier(build_cnn(), inputs=ROWS)
    broken = build_cnn()
    nn.init.constant_(broken[0].bias, np.nan)
    with pytest.raises(CogsimError, match="returned NaN"):
        Classifier(broken, inputs=ROWS, shape=(1, 3, 3))
