from cwsrkit.program.program import *
class ActiveBackend:
    name="active"
    def refusal(self,p): return RUNS_PYTHON if p.runs_python else None
    def estimate(self,p): return Estimate(10,1e-3,0)
    def prepare(self,p):
        from cwsrkit.active_kernels.kernel import ActiveKernel
        from cwsrkit.active_kernels.linking import ActiveLinker
        return ActiveKernel(p,ActiveLinker(p))
