//! Finds GPUs, and gets them ready.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use cudarc::driver::sys::{
    CUdevice_attribute, CUfunction_attribute, CUmemPool_attribute, CUresult,
};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, DriverError, result, sys};
use cudarc::nvrtc::Ptx;
use rayon::prelude::*;
use veilhash_keys::Catalogue;
use veilhash_keys::evaluation::RotationKey;

use super::check::check;
use super::compile::KernelShape;
use super::nvrtc::Nvrtc;
use super::rotation_kernel::RotationKernel;
use crate::{Error, GpuError};

/// A GPU that has passed its check. Clones are handles to the same one.
#[derive(Clone, Debug)]
pub struct Gpu(Arc<OpenGpu>);

#[derive(Debug)]
struct OpenGpu {
    name: String,
    multiprocessors: usize,
    free_memory: usize,
    /// All work goes through this one stream, so it happens in the order of the calls.
    stream: Arc<CudaStream>,
    modules: BTreeMap<KernelShape, Arc<CudaModule>>,
}

impl Gpu {
    /// Every GPU that the driver offers, or why it cannot be used. Each compiles the kernels for
    /// the sets of `catalogue`, and must give the CPU's bytes on a small batch of each.
    pub fn all(catalogue: Catalogue) -> Result<Vec<Result<Self, Error>>, Error> {
        #[expect(unsafe_code)]
        // SAFETY: loading NVIDIA's library runs its initialisers, which ask nothing of us.
        if !unsafe { sys::is_culib_present() } {
            return Err(GpuError::NoDriver.into());
        }
        let count = match CudaContext::device_count() {
            Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(GpuError::NoGpu)?,
            count => count? as usize,
        };
        let nvrtc = Nvrtc::for_driver(driver_version()?)?;
        let open = |ordinal| Self::open(ordinal, nvrtc, catalogue);
        Ok((0..count).into_par_iter().map(open).collect())
    }

    /// The bytes of its memory that were free when it was opened.
    pub(crate) fn free_memory(&self) -> usize {
        self.0.free_memory
    }

    /// Fails if an earlier error has left the GPU unusable to this process.
    pub(crate) fn check_alive(&self) -> Result<(), Error> {
        Ok(self.stream().synchronize()?)
    }

    pub(crate) fn multiprocessors(&self) -> usize {
        self.0.multiprocessors
    }

    pub(super) fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }

    /// Makes this GPU the current thread's. A failure is reported by the GPU's next call.
    #[expect(unsafe_code)]
    pub(super) fn bind_to_thread(&self) {
        let context = self.stream().context();
        // SAFETY: the context is alive. Its own method binds nothing while an error is pending.
        context.record_err(unsafe { result::ctx::set_current(context.cu_ctx()) });
    }

    pub(super) fn module(&self, shape: KernelShape) -> &Arc<CudaModule> {
        self.0.modules.get(&shape).expect("keys come from the GPU's catalogue")
    }

    fn open(ordinal: usize, nvrtc: Nvrtc, catalogue: Catalogue) -> Result<Self, Error> {
        let context = CudaContext::new(ordinal)?;
        let capability = context.compute_capability()?;
        if capability < (8, 0) {
            return Err(GpuError::TooOld(capability.0, capability.1).into());
        }
        make_allocating_cheap(&context)?;
        let load = |shape: KernelShape| {
            let code = shape.compile(nvrtc, capability)?.machine_code;
            let module = context.load_module(Ptx::from_binary(code))?;
            for kernel in RotationKernel::ALL {
                module.load_function(kernel.name())?.set_attribute(
                    CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    kernel.shared_bytes(shape) as i32,
                )?;
            }
            Ok((shape, module))
        };
        let gpu = Self(Arc::new(OpenGpu {
            name: format!("GPU {ordinal}, {}", context.name()?),
            multiprocessors: context
                .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                as usize,
            free_memory: context.mem_get_info()?.0,
            stream: context.default_stream(),
            modules: shapes(catalogue).into_par_iter().map(load).collect::<Result<_, Error>>()?,
        }));
        catalogue.0.iter().try_for_each(|parameters| check(&gpu, parameters))?;
        Ok(gpu)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.name)
    }
}

/// The shapes that a catalogue's keys rotate in.
pub(super) fn shapes(catalogue: Catalogue) -> BTreeSet<KernelShape> {
    let rings = (catalogue.0.iter())
        .filter(|parameters| parameters.is_folded)
        .map(|parameters| KernelShape::of(&RotationKey::Unpacking.shape(parameters)));
    catalogue.0.iter().map(KernelShape::of).chain(rings).collect()
}

/// The latest major version of CUDA that the driver supports.
#[expect(unsafe_code)]
fn driver_version() -> Result<i32, DriverError> {
    let mut version = 0;
    // SAFETY: it writes one integer.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
    Ok(version / 1000)
}

/// Turns off two defaults that are costly when every layer of gates allocates: two events for each
/// buffer, and the unmapping of free memory whenever the stream is waited for.
#[expect(unsafe_code)]
fn make_allocating_cheap(context: &CudaContext) -> Result<(), DriverError> {
    // SAFETY: events order work between streams, and there is one.
    unsafe { context.disable_event_tracking() };
    if !context.has_async_alloc() {
        return Ok(());
    }
    let mut kept = u64::MAX;
    // SAFETY: the device is the context's own, and the threshold is a `u64`.
    unsafe {
        let pool = result::device::get_mem_pool(context.cu_device())?;
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        result::mem_pool::set_attribute(pool, threshold, (&raw mut kept).cast())
    }
}
