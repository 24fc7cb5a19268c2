//! Makes and opens keys, and encrypts and decrypts with them.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use veilhash::{Catalogue, ClientKey, Crs, Error, FileKind, Hash, KeyKind, Part, PartType};

use crate::errors::{exception, refuse};
use crate::parts::Secrecy;
use crate::tasks::compute;
use crate::values::{self, Object};
use crate::work::result_format;

#[pyclass(frozen, module = "veilhash._native")]
pub struct Home(pub veilhash::Home);

#[pyclass(frozen, module = "veilhash._native")]
pub struct SecretKey(Secret);

#[derive(Clone)]
enum Secret {
    Native(veilhash::SecretKey),
    TfheRs(ClientKey),
}

#[pyclass(frozen, module = "veilhash._native")]
pub struct PublicKey {
    key: veilhash::PublicKey,
    crs: Option<Crs>,
}

#[derive(FromPyObject)]
enum RowsFile {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

#[pymethods]
impl Home {
    #[new]
    fn new(folder: PathBuf) -> Self {
        Self(veilhash::Home::new(folder, Catalogue::SECURE))
    }

    fn generate(&self, py: Python<'_>, parameters: &str) -> PyResult<()> {
        let parameters = Catalogue::SECURE.find(parameters).map_err(exception)?;
        let home = self.0.clone();
        compute(py, move || match parameters.kind {
            KeyKind::Native => home.generate(parameters).map(drop),
            KeyKind::TfheRs => home.generate_client_key(parameters).map(drop),
        })
    }

    fn generate_batch_key(&self, py: Python<'_>) -> PyResult<()> {
        let home = self.0.clone();
        compute(py, move || home.generate_batch_key().map(drop))
    }

    fn generate_batch_key_from(
        &self,
        py: Python<'_>,
        key: &SecretKey,
        server_key: Option<PathBuf>,
    ) -> PyResult<PathBuf> {
        let (home, Secret::TfheRs(key)) = (self.0.clone(), key.0.clone()) else {
            return Err(refuse("this takes a tfhe-rs key; a native Key has add_batch_key"));
        };
        compute(py, move || home.generate_batch_key_from(&key, server_key.as_deref()))
    }

    fn secret_key(&self, py: Python<'_>) -> PyResult<SecretKey> {
        let secret = py.detach(|| match self.0.key_kind() {
            Some(KeyKind::TfheRs) => self.0.client_key().map(Secret::TfheRs),
            _ => self.0.secret_key().map(Secret::Native),
        });
        secret.map(SecretKey).map_err(exception)
    }

    fn key_id(&self, py: Python<'_>) -> PyResult<String> {
        Ok(py.detach(|| self.0.key_id()).map_err(exception)?.to_string())
    }
}

#[pymethods]
impl SecretKey {
    #[new]
    fn new(py: Python<'_>, file: PyBackedBytes) -> PyResult<Self> {
        let secret = py.detach(|| match FileKind::of(&file)? {
            FileKind::TfheRs(_) => ClientKey::open(&file, Catalogue::SECURE).map(Secret::TfheRs),
            _ => veilhash::SecretKey::open(&file, Catalogue::SECURE).map(Secret::Native),
        });
        secret.map(Self).map_err(exception)
    }

    fn parameters(&self) -> &'static str {
        match &self.0 {
            Secret::Native(key) => key.parameters().name,
            Secret::TfheRs(key) => key.parameters().name,
        }
    }

    fn encrypt(&self, py: Python<'_>, kind: &str, value: Object<'_>) -> PyResult<Vec<u8>> {
        let Secret::Native(key) = self.0.clone() else {
            return Err(refuse("under a tfhe-rs key, its PublicKey encrypts"));
        };
        let kind: PartType = kind.parse().map_err(exception)?;
        let value = values::elementary(&kind, &value).map_err(|unfit| unfit.of("value"))?;
        compute(py, move || {
            // Refuses at once a value that no job could take.
            Hash::keccak256(key.id(), [Part::public(value.clone())]).simulate()?;
            Ok(key.encrypt_as(value.kind, &value.bytes))
        })
    }

    fn decrypt<'py>(&self, py: Python<'py>, file: PyBackedBytes) -> PyResult<Object<'py>> {
        let secret = self.0.clone();
        let plaintext = compute(py, move || match secret {
            Secret::Native(key) => Ok(key.decrypt(&file)?),
            Secret::TfheRs(key) => Ok(key.decrypt(&file)?),
        });
        Ok(values::plaintext(py, plaintext?))
    }

    fn decrypt_rows<'py>(
        &self,
        py: Python<'py>,
        file: RowsFile,
        format: &str,
    ) -> PyResult<Vec<Object<'py>>> {
        let format = result_format(format)?;
        let secret = self.0.clone();
        let rows = compute(py, move || {
            let (file, path): (Box<dyn Read>, _) = match file {
                RowsFile::Bytes(bytes) => (Box::new(Cursor::new(bytes)), PathBuf::from("result")),
                RowsFile::Path(path) => match File::open(&path) {
                    Ok(file) => (Box::new(file), path),
                    Err(source) => return Err(Error::File { path, source }),
                },
            };
            match secret {
                Secret::Native(key) => (veilhash::decrypt_rows(file, &key)
                    .collect::<io::Result<_>>())
                .map_err(|source| Error::File { path, source }),
                Secret::TfheRs(key) => Ok(key.decrypt_rows(file, format)?),
            }
        })?;
        Ok(rows.into_iter().map(|row| values::plaintext(py, row)).collect())
    }
}

impl SecretKey {
    pub fn secrecy(&self) -> Secrecy {
        match &self.0 {
            Secret::Native(key) => Secrecy::Encrypt(key.clone()),
            Secret::TfheRs(_) => Secrecy::Refuse,
        }
    }
}

#[pymethods]
impl PublicKey {
    #[new]
    fn new(py: Python<'_>, file: PyBackedBytes, crs: Option<PyBackedBytes>) -> PyResult<Self> {
        compute(py, move || {
            let key = veilhash::PublicKey::open(&file, Catalogue::SECURE)?;
            Ok(Self { key, crs: crs.as_deref().map(Crs::open).transpose()? })
        })
    }

    fn encrypt(
        this: Py<Self>,
        types: Object<'_>,
        values: Object<'_>,
        metadata: Option<PyBackedBytes>,
    ) -> PyResult<Vec<u8>> {
        let py = values.py();
        if this.get().crs.is_some() != metadata.is_some() {
            return Err(refuse("a proof takes both: the PublicKey's crs, and metadata"));
        }
        let types = values::types(&types).map_err(|unfit| unfit.of("types"))?;
        let values = values::one_for_each(&types, &values).and_then(|values| {
            let each = types.iter().zip(values).enumerate().map(|(index, (kind, value))| {
                values::elementary(kind, &value).map_err(|unfit| unfit.inside(index))
            });
            each.collect::<Result<Vec<_>, _>>()
        });
        let values = values.map_err(|unfit| unfit.of("values"))?;
        compute(py, move || {
            let Self { key, crs } = this.get();
            Ok(match crs.as_ref().zip(metadata) {
                Some((crs, metadata)) => key.encrypt_with_proof(values, crs, &metadata)?,
                None => key.encrypt(values)?,
            })
        })
    }

    fn generate_crs(&self, py: Python<'_>, bits: usize) -> PyResult<Vec<u8>> {
        let key = self.key.clone();
        compute(py, move || Ok(key.generate_crs(bits)?))
    }
}
