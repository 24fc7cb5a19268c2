//! tuning
use std::time::Instant;
use veilhash_circuit::*;
use veilhash_engine::*;
fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 135)).unwrap();
    static ALL: [Parameters; 3] = [
        Parameters::FAST,
        Parameters::COMPACT,
        Parameters { kind: KeyKind::Native, ..Parameters::TFHE_RS },
    ];
    let which = std::env::args().nth(1).unwrap();
    if which == "base" {
        use tfhe::prelude::*;
        let (c, k) = tfhe::generate_keys(tfhe::ConfigBuilder::default());
        tfhe::set_server_key(k);
        let a = tfhe::FheUint64::encrypt(5u64, &c);
        for _ in 0..3 {
            let t = Instant::now();
            let _ = &a ^ &a;
            println!("{:?}", t.elapsed() / 32);
        }
    }
    for p in ALL.iter().filter(|p| which.contains(p.name)) {
        let path = format!("/tmp/key-{}-{}", p.name, p.lwe_dimension.0);
        if !std::path::Path::new(&path).exists() {
            let t = Instant::now();
            let (s, f) = SecretKey::generate(p);
            println!("keygen {:?} {}", t.elapsed(), f.len());
            std::fs::write(&path, f).unwrap();
            std::fs::write(format!("{path}s"), &*s.to_file()).unwrap();
        }
        let s =
            SecretKey::open(&std::fs::read(format!("{path}s")).unwrap(), Catalogue(&ALL)).unwrap();
        let t = Instant::now();
        let e = Evaluator::load(
            &std::fs::read(&path).unwrap(),
            Catalogue(&ALL),
            BackendChoice::fastest(),
        )
        .unwrap();
        print!("{} load {:?}: ", p.name, t.elapsed());
        let job =
            Job::new(Request::secret_bytes(Algorithm::Keccak256, 135), ResultFormat::Uint, &[]);
        let parts = Parts::from([(0, s.encrypt(&[7; 135]))]);
        let mut runs =
            [Run { job: &job, circuit: &circuit, parts: &parts, stages: 0..1, state: vec![] }];
        let pr = Progress::default();
        e.advance(&mut runs, &pr).unwrap();
        for r in 1..if p.slots > 1 { 3 } else { 2 } {
            runs[0].stages = r..r + 1;
            let t = Instant::now();
            e.advance(&mut runs, &pr).unwrap();
            print!("{:.3} ", t.elapsed().as_secs_f64() / 1.6);
        }
        let v = runs[0]
            .state
            .iter()
            .map(|w| {
                let x = s.phase(w).0;
                (((x << 1) as i32) as f64 / 2f64.powi(33)).powi(2)
            })
            .sum::<f64>()
            / 1600.0;
        println!("ms/gate; variance {:.1} rotations", v / p.noise_model().rotation);
    }
}
