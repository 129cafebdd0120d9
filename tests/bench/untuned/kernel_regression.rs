// The error of a sum of radial functions, with iterators.
// sizes: 1000 48 0
// x: 144 0.2 1
// data: 3000 0 1
#[no_mangle]
pub unsafe extern "C" fn f(points: i64, centres: i64, _: i64, x: *const f64, data: *const f64) -> f64 {
    let centres = std::slice::from_raw_parts(x as *const [f64; 3], centres as usize);
    let points = std::slice::from_raw_parts(data as *const [f64; 3], points as usize);
    let predict = |p: &[f64; 3]| -> f64 {
        centres.iter().map(|c| c[2] / (1.0 + (p[0] - c[0]).powi(2) + (p[1] - c[1]).powi(2))).sum()
    };
    points.iter().map(|p| (predict(p) - p[2]).powi(2)).sum()
}
