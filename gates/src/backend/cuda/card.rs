//! Finds cards, and gets them ready.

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
use super::compile::Shape;
use crate::{CardError, Error};

/// A GPU that has passed its check. Clones are handles to the same one.
#[derive(Clone, Debug)]
pub struct Card(Arc<Ready>);

#[derive(Debug)]
struct Ready {
    name: String,
    multiprocessors: usize,
    free_memory: usize,
    /// All work goes through this one stream, so it happens in the order of the calls.
    stream: Arc<CudaStream>,
    modules: BTreeMap<Shape, Arc<CudaModule>>,
}

impl Card {
    /// Every card that the driver offers, or why it cannot be used. Each compiles the kernels for
    /// the sets of `catalogue`, and must give the processor's bytes on a small batch of each.
    pub fn all(catalogue: Catalogue) -> Result<Vec<Result<Self, Error>>, Error> {
        #[expect(unsafe_code)]
        // SAFETY: loading NVIDIA's library runs its initialisers, which ask nothing of us.
        if !unsafe { sys::is_culib_present() } {
            return Err(CardError::NoDriver.into());
        }
        let count = match CudaContext::device_count() {
            Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(CardError::NoCard)?,
            count => count? as usize,
        };
        Ok((0..count).into_par_iter().map(|ordinal| Self::open(ordinal, catalogue)).collect())
    }

    /// The bytes of its memory that were free when it was opened.
    pub fn free_memory(&self) -> usize {
        self.0.free_memory
    }

    /// Fails if an earlier error has left the card unusable to this process.
    pub fn check_alive(&self) -> Result<(), Error> {
        Ok(self.stream().synchronize()?)
    }

    pub(crate) fn multiprocessors(&self) -> usize {
        self.0.multiprocessors
    }

    pub(super) fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }

    pub(super) fn module(&self, shape: Shape) -> &Arc<CudaModule> {
        self.0.modules.get(&shape).expect("keys come from the card's catalogue")
    }

    fn open(ordinal: usize, catalogue: Catalogue) -> Result<Self, Error> {
        let context = CudaContext::new(ordinal)?;
        let capability = context.compute_capability()?;
        if capability < (8, 0) {
            return Err(CardError::TooOld(capability.0, capability.1).into());
        }
        make_allocating_cheap(&context)?;
        let load = |shape: Shape| {
            let module = context.load_module(Ptx::from_binary(shape.compile(capability)?))?;
            module.load_function("rotate_wide")?.set_attribute(
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                shape.shared_bytes(shape.wide()) as i32,
            )?;
            Ok((shape, module))
        };
        let card = Self(Arc::new(Ready {
            name: format!("card {ordinal}, {}", context.name()?),
            multiprocessors: context
                .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                as usize,
            free_memory: context.mem_get_info()?.0,
            stream: context.default_stream(),
            modules: shapes(catalogue).into_par_iter().map(load).collect::<Result<_, Error>>()?,
        }));
        catalogue.0.iter().try_for_each(|parameters| check(&card, parameters))?;
        Ok(card)
    }
}

impl fmt::Display for Card {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.name)
    }
}

/// The shapes that a catalogue's keys rotate in.
pub(super) fn shapes(catalogue: Catalogue) -> BTreeSet<Shape> {
    let rings = (catalogue.0.iter())
        .filter(|parameters| parameters.is_folded)
        .map(|parameters| Shape::of(&RotationKey::Unpacking.shape(parameters)));
    catalogue.0.iter().map(Shape::of).chain(rings).collect()
}

/// Every layer of gates allocates. By default that makes two events a buffer, and the driver
/// unmaps what is free whenever the stream is waited for.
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
