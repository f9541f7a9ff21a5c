"""A seed gives the same results for any instruction set that the kernels are compiled for."""

import os
import platform
import subprocess
import sys

SCRIPT = """
import hashlib, numpy as np, cogsim
from cogsim.core.prior import Prior
from dataclasses import replace

digest = hashlib.sha256()
means = np.array([[1.0, 2], [-2, 0]])
prior = Prior.from_gaussians(np.array([0.5, 0.5]), means, np.array([4 * np.eye(2)] * 2))
for seed in range(5):
    network = cogsim.grow(cogsim.tasks.two_spirals(), seed, units=["sigmoid", "gaussian"]).network
    digest.update(network.weights.tobytes())
    for model in network, replace(network, prior=prior):
        for mala in cogsim.lesion(cogsim.Mala(), "gradient-noise", 0.3), cogsim.Mala.paper(0.7, 20):
            digest.update(mala.sample(model, "positive", 200, 80, seed).x.tobytes())
print(digest.hexdigest())
"""
AVX2_ENVIRONMENT = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def test_native_and_narrower_code_agree_bit_for_bit(capsys):
    cpu_environment = (
        AVX2_ENVIRONMENT
        if platform.machine() in ("x86_64", "AMD64")
        else {"NUMBA_CPU_NAME": "generic"}
    )
    narrow_process = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=os.environ | cpu_environment,
        capture_output=True,
        text=True,
    )
    exec(SCRIPT, {})
    assert narrow_process.stdout == capsys.readouterr().out, narrow_process.stderr
