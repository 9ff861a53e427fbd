"""The options of an `InferenceSession` and of its runs, under ONNX Runtime's names."""

import os
from enum import IntEnum

from tercel._core import Error, Stopper
from tercel._operators import Operators


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """`intra_op_num_threads`, named sizes, custom operators and MLAS's bf16 entry apply. The rest has no effect."""

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.enable_cpu_mem_arena = self.enable_mem_pattern = self.enable_mem_reuse = True
        self.enable_profiling = self.use_deterministic_compute = False
        self.log_severity_level, self.log_verbosity_level = -1, 0
        self.logid = self.optimized_model_filepath = self.profile_file_prefix = ""
        self._entries: dict[str, str] = {}
        self._named_sizes: dict[str, int] = {}
        self._operators = Operators()

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        if key not in self._entries:
            raise Error(f"the session's options have no entry {key!r}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Fixes the size of each input's axis that the file gives this name."""
        self._named_sizes[name] = size

    def register_custom_ops_library(self, library: str | os.PathLike[str], /) -> None:
        self._operators.load(library)


class RunOptions:
    """Setting `terminate` ends the runs that have these options. The rest is accepted, without effect."""

    def __init__(self) -> None:
        self.log_severity_level, self.log_verbosity_level, self.logid = -1, 0, ""
        self._stopper = Stopper()

    @property
    def terminate(self) -> bool:
        return self._stopper.stopped

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stopper.stopped = bool(value)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        pass
