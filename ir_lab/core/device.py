"""Where neural models run, and in what precision. Calling anything here loads torch."""

from typing import TYPE_CHECKING

from ir_lab.core.errors import UserError, import_extra

if TYPE_CHECKING:
    import torch

PRECISIONS = ("float32", "bfloat16", "float16")


def choose_device(name: str | None = None) -> "torch.device":
    """The device called `name`, such as "cpu" or "cuda:1"; by default a GPU when there is one."""
    torch = import_extra("torch", extra="neural")
    gpu = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    if name is None:
        return gpu or torch.device("cpu")
    present = ["cpu"]
    if gpu is not None:
        present += [gpu.type, *(f"{gpu.type}:{n}" for n in range(torch.accelerator.device_count()))]
    if str(name).lower() not in present:
        raise UserError(f"this machine has no device {name!r}; choose from {', '.join(present)}")
    return torch.device(str(name).lower())


def has_bfloat16(device: "torch.device") -> bool:
    """Whether `device` multiplies in bfloat16 itself. Emulating it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_precision(name: str | None, device: "torch.device") -> str:
    """The precision called `name`; by default bfloat16 where `device` has it, else float32."""
    if name is None:
        return "bfloat16" if has_bfloat16(device) else "float32"
    if str(name).lower() not in PRECISIONS:
        raise UserError.unknown("precision", name, PRECISIONS)
    return str(name).lower()
