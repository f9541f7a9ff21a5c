"""Train a small convolutional network on 8 x 8 digits, and let it imagine each digit.

Needs PyTorch. Usage: python analysis/imagine_digits.py [FIGURE.png]

The digits are scikit-learn's copy of the UCI set by E. Alpaydin and C. Kaynak.
"""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.svm import SVC
from torch import nn

import cogsim

EXAMPLES_PER_DIGIT = 32

digits = load_digits()
images, labels = digits.images[:, None], digits.target  # (1797, 1, 8, 8), from 0 to 16

torch.manual_seed(1)
torch.set_num_threads(1)  # The batches are too small to benefit from more threads.
cnn = nn.Sequential(
    nn.BatchNorm2d(1),
    nn.Conv2d(1, 8, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(8, 16, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(16 * 4 * 4, 10),
)
x, y = torch.tensor(images[::2], dtype=torch.float32), torch.tensor(labels[::2])
optimizer = torch.optim.Adam(cnn.parameters(), lr=0.01)
for _ in range(20):
    for batch in torch.randperm(len(x)).split(64):
        optimizer.zero_grad()
        nn.functional.cross_entropy(cnn(x[batch]), y[batch]).backward()
        optimizer.step()

# `inputs` defines the input space and the data that the prior is fitted to.
model = cogsim.Classifier(cnn, inputs=images[::2])
generated_images = np.array(
    [cogsim.generate(model, digit, EXAMPLES_PER_DIGIT, seed=1).x for digit in range(10)]
)

# The judge is trained on the other half of the digits, which the network was not trained on.
test_images, test_labels = digits.data[1::2], labels[1::2]
judge_labels = (
    SVC()
    .fit(test_images, test_labels)
    .predict(generated_images.reshape(-1, 64))
    .reshape(10, EXAMPLES_PER_DIGIT)
)
print(
    "Unseen digits that the network recognises: "
    f"{np.mean(model.classify(test_images) == test_labels):.1%}"
)
print(f"Imagined digits that the judge accepts: {np.mean(np.arange(10) == judge_labels.T):.1%}")

figure = Figure(figsize=(5, 4), layout="constrained")
for (row, digit), ax in np.ndenumerate(figure.subplots(8, 10)):
    ax.imshow(generated_images[digit, row].reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
    ax.set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "imagined-digits.png", dpi=150)
