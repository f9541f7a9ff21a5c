"""numba's compiler pipeline, with runtime loop unrolling disabled in the functions it compiles.

Most loops in the kernels make a few iterations, over inputs or units. Unrolled, they spend longer
in the prologue than they save, and take longer to compile. No result depends on this.

Each loop gets LLVM metadata. The option `--unroll-runtime=false` would apply to all numba code in
the process, and cannot be unset.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class KernelCompiler(Compiler):
    """The `pipeline_class` of every kernel and of every function that is inlined in one."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_KernelLoweringPass if pass_class is NativeLowering else pass_class, description)
            for pass_class, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=True, analysis_only=False)
class _KernelLoweringPass(NativeLowering):
    _name = "cogsim_kernel_lowering"

    @property
    def lowering_class(self) -> type[Lower]:
        return _KernelLower


class _KernelLower(Lower):
    def lower_normal_function(self, fndesc: Any) -> None:
        super().lower_normal_function(fndesc)
        hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        # A loop ID's first operand is the node itself, which Module.add_metadata cannot express.
        loop_id = ir.MDValue(self.module, [], name=str(len(self.module.metadata)))
        loop_id.operands = (loop_id, hint)
        for branch in _find_back_edges(self.function):
            branch.set_metadata("llvm.loop", loop_id)


def _find_back_edges(function: ir.Function) -> Iterator[ir.Instruction]:
    """Yield each branch to a block on the current path of a depth-first search."""
    entry = function.entry_basic_block
    path, visited = {entry: iter(entry.terminator.operands)}, {entry}
    while path:
        block = next(reversed(path))
        operand = next(path[block], None)
        if operand is None:
            del path[block]
        elif isinstance(operand, ir.Block) and operand in path:
            yield block.terminator
        elif isinstance(operand, ir.Block) and operand not in visited:
            visited.add(operand)
            path[operand] = iter(operand.terminator.operands)
