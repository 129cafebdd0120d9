// The energy of the springs of a square cloth, with indices that are checked.
// sizes: 100 0 0
// x: 30000 -0.2 0.2
// data: 1 0 1
fn spring(p: &[[f64; 3]], a: usize, b: usize, rest: [f64; 3]) -> f64 {
    let square: f64 = (0..3).map(|k| (p[b][k] - p[a][k] + rest[k]).powi(2)).sum();
    (square.sqrt() - 1.0).powi(2)
}

#[no_mangle]
pub unsafe extern "C" fn f(n: i64, _: i64, _: i64, x: *const f64, _: *const f64) -> f64 {
    let n = n as usize;
    let p = std::slice::from_raw_parts(x as *const [f64; 3], n * n);
    let mut energy = 0.0;
    for i in 0..n - 1 {
        for j in 0..n - 1 {
            let here = i * n + j;
            energy += spring(p, here, here + 1, [1.0, 0.0, 0.0]) + spring(p, here, here + n, [0.0, 1.0, 0.0]);
        }
    }
    energy
}
