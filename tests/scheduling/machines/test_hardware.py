"""The attributes that machines get from the labels of feature discovery."""

import pytest

from tests.manifests import job, machine, nodes, scenario
from tests.stories import run

A100 = {
    "nvidia.com/gpu.compute.major": "8",
    "nvidia.com/gpu.compute.minor": "0",
    "nvidia.com/gpu.memory": "81920",
    "nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB",
    "nvidia.com/cuda.runtime-version.major": "12",
    "nvidia.com/cuda.runtime-version.minor": "4",
    "nvidia.com/cuda.driver-version.full": "550.54.15",
    "feature.node.kubernetes.io/cpu-cpuid.AVX2": "true",
}


def machines_that_meet(requirements, labels, *more):
    pool = scenario(nodes("gpu", labels=labels), nodes("plain"), duration=1)
    story = run(pool, *more, job("a", count=2, requirements=requirements))
    return story.of("start", "machine")


@pytest.mark.parametrize(
    "fact",
    [
        "CUDACapability == 8.0 && TARGET.GPUs_Capability == 8.0",
        "GPUs_GlobalMemoryMb == 81920 && CUDAGlobalMemoryMb == 81920",
        "CUDADriverVersion == 12.4 && GPUs_MaxSupportedVersion == 12040",
        'GPUs_DeviceName == "NVIDIA A100-SXM4-80GB" && GPUs_NvidiaDriver == "550.54.15"',
        "has_avx2 && has_avx512f =?= undefined",
    ],
)
def test_only_the_labelled_machine_has_the_attributes(fact):
    assert machines_that_meet(fact, A100) == ["gpu"]


def test_a_machine_overrides_a_label():
    own = machine("gpu", attributes={"cudacapability": 9})

    assert machines_that_meet("CUDACapability == 9", A100, own) == ["gpu"]


def test_a_malformed_label_loses_only_its_own_attribute():
    labels = A100 | {"nvidia.com/gpu.compute.major": "unknown"}

    assert machines_that_meet("CUDACapability =?= undefined && CUDADriverVersion > 12", labels) == ["gpu"]
