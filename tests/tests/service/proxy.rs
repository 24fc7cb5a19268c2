//! A TCP proxy on loopback, whose connections can be cut, silenced and slowed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

pub struct Proxy {
    pub address: String,
    state: Arc<State>,
    _listener: JoinSet<()>,
}

#[derive(Default)]
struct State {
    links: Mutex<JoinSet<()>>,
    accepted: AtomicUsize,
    /// How many of the first connections carry nothing more.
    silenced: AtomicUsize,
    /// Bytes that silence the open connections, the next time that they pass.
    trigger: Mutex<Option<&'static [u8]>>,
    is_down: AtomicBool,
    /// The limit on traffic towards the target, or zero for no limit.
    bytes_per_second: AtomicUsize,
}

impl Proxy {
    pub async fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::<State>::default();
        let mut task = JoinSet::new();
        task.spawn(serve(listener, target.to_owned(), Arc::clone(&state)));
        Self { address, state, _listener: task }
    }

    pub fn connections(&self) -> usize {
        self.state.accepted.load(SeqCst)
    }

    /// Closes the open connections.
    pub fn cut(&self) {
        self.state.links.lock().unwrap().abort_all();
    }

    /// Takes the proxy down, or up again. While it is down, it closes every connection at once.
    pub fn set_down(&self, is_down: bool) {
        self.state.is_down.store(is_down, SeqCst);
        self.cut();
    }

    /// Makes the open connections carry nothing more, without closing them. New ones work.
    pub fn silence(&self) {
        self.state.silenced.store(self.connections(), SeqCst);
    }

    /// Calls for [`Self::silence`] in the middle of the next request that holds these bytes.
    pub fn silence_at(&self, bytes: &'static [u8]) {
        *self.state.trigger.lock().unwrap() = Some(bytes);
    }

    /// Silences all connections, new ones too, until [`Self::silence`] is called.
    pub fn silence_all(&self) {
        self.state.silenced.store(usize::MAX, SeqCst);
    }

    pub fn slow_to(&self, bytes_per_second: usize) {
        self.state.bytes_per_second.store(bytes_per_second, SeqCst);
    }
}

async fn serve(listener: TcpListener, target: String, state: Arc<State>) {
    while let Ok((mut near, _)) = listener.accept().await {
        if state.is_down.load(SeqCst) {
            continue;
        }
        let mut far = TcpStream::connect(&target).await.unwrap();
        [&near, &far].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
        let number = state.accepted.fetch_add(1, SeqCst);
        let shared = Arc::clone(&state);
        state.links.lock().unwrap().spawn(async move {
            let (from_near, to_near) = near.split();
            let (from_far, to_far) = far.split();
            tokio::select! {
                _ = shared.carry(number, from_near, to_far, true) => {}
                _ = shared.carry(number, from_far, to_near, false) => {}
            }
        });
    }
}

impl State {
    async fn carry(
        &self,
        connection: usize,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        is_outward: bool,
    ) -> std::io::Result<()> {
        let mut buffer = vec![0; 1 << 18];
        loop {
            let length = from.read(&mut buffer).await?;
            let is_here =
                |bytes: &mut &[u8]| buffer[..length].windows(bytes.len()).any(|at| at == *bytes);
            if self.trigger.lock().unwrap().take_if(is_here).is_some() {
                self.silenced.store(self.accepted.load(SeqCst), SeqCst);
            }
            if connection < self.silenced.load(SeqCst) {
                std::future::pending::<()>().await;
            }
            if length == 0 {
                return Ok(());
            }
            let speed = self.bytes_per_second.load(SeqCst);
            if is_outward && speed > 0 {
                tokio::time::sleep(Duration::from_secs_f64(length as f64 / speed as f64)).await;
            }
            to.write_all(&buffer[..length]).await?;
        }
    }
}
