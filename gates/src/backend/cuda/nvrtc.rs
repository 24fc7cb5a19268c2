//! Loads NVRTC, NVIDIA's run-time compiler.
//!
//! `cudarc` would take the newest one that is installed, even if the driver cannot load its output.

#![expect(unsafe_code, reason = "NVRTC is a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::GpuError;

/// The major versions of NVRTC that can compile the kernels, the newest first.
const VERSIONS: [i32; 2] = [13, 12];

type Program = *mut c_void;
type Strings = *const *const c_char;
/// Zero for success.
type Status = c_int;

/// One version of NVRTC. It stays loaded until the process ends.
#[derive(Clone, Copy)]
pub(super) struct Nvrtc(&'static Library);

/// What a compilation gives.
pub(super) struct Compiled {
    pub machine_code: Vec<u8>,
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests read the report in it"))]
    pub log: String,
}

impl Nvrtc {
    /// The newest NVRTC whose output a driver for this major version of CUDA can load.
    pub fn for_driver(driver: i32) -> Result<Self, GpuError> {
        // SAFETY: loading NVIDIA's library runs its initialisers, which ask nothing of us.
        let load = |version| unsafe { Library::new(format!("libnvrtc.so.{version}")) }.ok();
        if let Some(library) = VERSIONS.into_iter().filter(|&own| own <= driver).find_map(load) {
            return Ok(Self(Box::leak(Box::new(library))));
        }
        Err(match VERSIONS.into_iter().rfind(|&version| load(version).is_some()) {
            Some(compiler) => GpuError::CompilerTooNew { compiler, driver },
            None => GpuError::NoCompiler,
        })
    }

    /// Compiles to machine code rather than PTX, which a driver of an older minor version would
    /// refuse.
    pub fn compile(self, source: &str, options: &[String]) -> Result<Compiled, GpuError> {
        type Create = unsafe extern "C" fn(
            *mut Program,
            *const c_char,
            *const c_char,
            c_int,
            Strings,
            Strings,
        ) -> Status;
        type Destroy = unsafe extern "C" fn(*mut Program) -> Status;

        let source = c_string(source);
        let mut program = null_mut();
        // SAFETY: the types are those of `nvrtc.h`, and the program lives until the last call.
        unsafe {
            self.call("nvrtcCreateProgram", |create: Create| {
                create(&raw mut program, source.as_ptr(), null(), 0, null(), null())
            })?;
            let compiled = self.compile_program(program, options);
            self.call("nvrtcDestroyProgram", |destroy: Destroy| destroy(&raw mut program))?;
            compiled
        }
    }

    /// # Safety
    /// `program` is a live program of this NVRTC's.
    unsafe fn compile_program(
        self,
        program: Program,
        options: &[String],
    ) -> Result<Compiled, GpuError> {
        type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> Status;

        let options: Vec<CString> = options.iter().map(|option| c_string(option)).collect();
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the type is that of `nvrtc.h`, and the options outlive the call.
        unsafe {
            let outcome = self.call("nvrtcCompileProgram", |compile: Compile| {
                compile(program, pointers.len() as c_int, pointers.as_ptr())
            });
            let log = self.output(program, "nvrtcGetProgramLog")?;
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into();
            match outcome {
                Ok(()) => {
                    Ok(Compiled { machine_code: self.output(program, "nvrtcGetCUBIN")?, log })
                }
                Err(error) if log.is_empty() => Err(error),
                Err(_) => Err(GpuError::Compile(log)),
            }
        }
    }

    /// The bytes that `getter` writes.
    ///
    /// # Safety
    /// `program` is live, and `getter` fills a buffer of the size that `{getter}Size` names.
    unsafe fn output(self, program: Program, getter: &str) -> Result<Vec<u8>, GpuError> {
        type Get<T> = unsafe extern "C" fn(Program, *mut T) -> Status;

        let mut size = 0;
        // SAFETY: the caller vouches for both functions.
        unsafe {
            self.call(&format!("{getter}Size"), |get: Get<usize>| get(program, &raw mut size))?;
            let mut bytes = vec![0; size];
            self.call(getter, |get: Get<u8>| get(program, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    /// Hands the function `name` to `call`, and checks the status that it returns.
    ///
    /// # Safety
    /// `F` is the function's type.
    unsafe fn call<F: Copy>(
        self,
        name: &str,
        call: impl FnOnce(F) -> Status,
    ) -> Result<(), GpuError> {
        // SAFETY: the caller vouches for the type.
        let function = unsafe { self.0.get::<F>(name) }
            .map_err(|_| GpuError::Compile(format!("it has no function {name}")))?;
        match call(*function) {
            0 => Ok(()),
            status => Err(GpuError::Compile(format!("{name} returned {status}"))),
        }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("the source and the options are text")
}
