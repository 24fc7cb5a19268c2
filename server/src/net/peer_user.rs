//! Finds the user at the other end of a loopback connection, in Linux's tables of sockets.

use std::net::{IpAddr, SocketAddr};

/// How often each table is read. The kernel writes one a page at a time, so a single read can miss
/// a row while others change.
const READINGS: usize = 4;

/// The state of a socket that is open in both directions.
const ESTABLISHED: &str = "01";

/// Whether the connection from `far` to our `near` was made by this process's user.
pub(super) fn is_own(near: SocketAddr, far: SocketAddr) -> bool {
    // An IPv6 socket may connect to an IPv4 address, so either table may have the peer.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].repeat(READINGS);
    let mut tables = tables.into_iter().filter_map(|path| std::fs::read_to_string(path).ok());
    let user = tables.find_map(|table| owner(&table, far, near));
    user == Some(rustix::process::geteuid().as_raw())
}

/// The user of the socket at `local` that is connected to `remote`. Only an open socket counts:
/// the kernel lists one that its process has closed as root's.
fn owner(table: &str, local: SocketAddr, remote: SocketAddr) -> Option<u32> {
    let is = |field: &str, address: SocketAddr| {
        parse(field) == Some((address.ip().to_canonical(), address.port()))
    };
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, from, to, ESTABLISHED, _, _, _, user, ..] if is(from, local) && is(to, remote) => {
            user.parse().ok()
        }
        _ => None,
    })
}

/// An address as the tables write it: 32-bit words in the machine's byte order, then a port, in hex.
fn parse(field: &str) -> Option<(IpAddr, u16)> {
    let (words, port) = field.split_once(':')?;
    let words = hex::decode(words).ok()?;
    let bytes: Vec<u8> = words
        .as_chunks()
        .0
        .iter()
        .flat_map(|&word| u32::from_be_bytes(word).to_ne_bytes())
        .collect();
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => IpAddr::from(four),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?),
    };
    Some((ip.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn only_an_open_socket_has_a_user() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let near = listener.local_addr().unwrap();
        let client = TcpStream::connect(near).unwrap();
        let (_accepted, far) = listener.accept().unwrap();
        assert!(is_own(near, far));
        drop(client);
        assert!(!is_own(near, far));
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn an_ipv6_socket_may_connect_to_an_ipv4_address() {
        let row = "1: 0000000000000000FFFF00000100007F:C350 0000000000000000FFFF00000100007F:1E82 01 \
                   00000000:00000000 00:00000000 00000000  1000 0 4242";
        let [client, server] = ["127.0.0.1:50000", "127.0.0.1:7810"].map(|at| at.parse().unwrap());
        assert_eq!(owner(row, client, server), Some(1000));
        assert_eq!(owner(row, server, client), None);
    }
}
