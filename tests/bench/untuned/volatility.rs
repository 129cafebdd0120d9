// The likelihood of many series under one GARCH model.
// sizes: 128 400 0
// x: 3 0.1 0.4
// data: 51200 -1 1
#[no_mangle]
pub unsafe extern "C" fn f(series: i64, length: i64, _: i64, x: *const f64, data: *const f64) -> f64 {
    let x = std::slice::from_raw_parts(x, 3);
    let data = std::slice::from_raw_parts(data, (series * length) as usize);
    let mut total = 0.0;
    for returns in data.chunks_exact(length as usize) {
        let (mut variance, mut sum) = (0.3, 0.0);
        for r in returns {
            sum += r * r / variance + variance.ln();
            variance = x[0] + x[1] * r * r + x[2] * variance;
        }
        total += sum;
    }
    total
}
