import numpy as np
import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("shape", [(32, 288), (96, 48)])
def test_muon_keeps_a_matrixs_directions_and_evens_their_sizes(shape):
    from closeup.training.optimise import orthogonalised

    matrix = np.random.default_rng(0).normal(size=shape)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalised(torch.tensor(matrix[None]).float())[0].numpy() @ right.T
    assert core == pytest.approx(np.eye(len(core)), abs=0.35)
    assert core - np.diag(np.diag(core)) == pytest.approx(0, abs=1e-3)
