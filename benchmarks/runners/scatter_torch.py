"""Times torch_scatter."""

import json
from collections.abc import Callable

import scatter_cases
import torch
import torch_scatter
from scatter_cases import JOB

SIZE = JOB["vertices"]


def cases_of(at: dict[str, torch.Tensor]) -> dict[str, Callable]:
    cases = {
        "gather_coo": lambda x: torch_scatter.gather_coo(x, at["sorted"]),
        "gather_csr": lambda x: torch_scatter.gather_csr(x, at["pointer"]),
        "gather_reduce mean": lambda x: torch_scatter.segment_mean_csr(
            x.index_select(0, at["neighbors"]), at["pointer"]
        ),
        "scatter_softmax": lambda x: torch_scatter.scatter_softmax(x, at["index"], 0, SIZE),
    }
    for name in ("sum", "mean", "max"):
        cases[f"scatter {name}"] = lambda x, r=name: torch_scatter.scatter(x, at["index"], 0, None, SIZE, r)
        cases[f"segment_coo {name}"] = lambda x, r=name: torch_scatter.segment_coo(x, at["sorted"], None, SIZE, r)
        cases[f"segment_csr {name}"] = lambda x, r=name: torch_scatter.segment_csr(x, at["pointer"], None, r)
    return cases


def measure(case: Callable, x: torch.Tensor, backward: bool) -> dict[str, float]:
    def step() -> torch.Tensor:
        result = case(x.requires_grad_(backward))
        return torch.autograd.grad(result, x, result.detach())[0] if backward else result

    return scatter_cases.measure(step)


def main() -> None:
    torch.set_num_threads(JOB["threads"])
    at = {name: torch.from_numpy(array) for name, array in scatter_cases.indices().items()}
    results = {}
    for width in JOB["widths"]:
        per_vertex, per_edge = (
            torch.from_numpy(scatter_cases.values(rows, width)) for rows in (SIZE, len(at["index"]))
        )
        for name, case in scatter_cases.fitting(cases_of(at), width).items():
            for backward in (False, True):
                results[f"{name}/{width}/{backward}"] = measure(
                    case, per_vertex if name.startswith("gather") else per_edge, backward
                )
    print(json.dumps(results))


main()
