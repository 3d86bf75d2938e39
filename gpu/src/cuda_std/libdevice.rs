//! The functions of NVIDIA's libdevice that `GpuFloat` calls, and the others that devvec's own float functions can stand for.

use crate::math::FloatMath;

/// Defines a function for `f64`, and with an `f` after its name for `f32`.
macro_rules! functions {
    ($($name:ident($($argument:ident $(: $type:ty)?),+) => $body:expr;)*) => {$(
        functions!(one f32, concat!("__nv_", stringify!($name), "f"), ($($argument $(: $type)?),+), $body);
        functions!(one f64, concat!("__nv_", stringify!($name)), ($($argument $(: $type)?),+), $body);
    )*};
    (one $float:ty, $symbol:expr, ($($argument:ident $(: $type:ty)?),+), $body:expr) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn function($($argument: functions!(first $($type,)? $float)),+) -> $float {
                $body
            }
        };
    };
    (first $type:ty $(, $other:ty)?) => { $type };
}

macro_rules! methods {
    ($($name:ident($($argument:ident),+) = $method:ident;)*) => {
        functions!($($name($($argument),+) => FloatMath::$method($($argument),+);)*);
    };
}

methods! {
    acos(x) = acos;
    acosh(x) = acosh;
    asin(x) = asin;
    asinh(x) = asinh;
    atan(x) = atan;
    atan2(y, x) = atan2;
    atanh(x) = atanh;
    cbrt(x) = cbrt;
    ceil(x) = ceil;
    cos(x) = cos;
    cosh(x) = cosh;
    erf(x) = erf;
    erfc(x) = erfc;
    exp(x) = exp;
    exp2(x) = exp2;
    expm1(x) = exp_m1;
    floor(x) = floor;
    fma(x, y, z) = mul_add;
    fmod(x, y) = fmod;
    hypot(x, y) = hypot;
    log(x) = ln;
    log10(x) = log10;
    log1p(x) = ln_1p;
    log2(x) = log2;
    nearbyint(x) = round_ties_even;
    pow(x, y) = powf;
    rint(x) = round_ties_even;
    round(x) = round;
    rsqrt(x) = rsqrt;
    sin(x) = sin;
    sinh(x) = sinh;
    sqrt(x) = sqrt;
    tan(x) = tan;
    tanh(x) = tanh;
    trunc(x) = trunc;
}

functions! {
    copysign(x, sign) => x.copysign(sign);
    fabs(x) => x.abs();
    fmax(x, y) => x.max(y);
    fmin(x, y) => x.min(y);
    powi(x, exponent: i32) => FloatMath::powi(x, exponent);
}

/// A NaN gives zero.
#[unsafe(no_mangle)]
extern "C" fn __nv_saturatef(x: f32) -> f32 {
    if x > 0.0 { x.min(1.0) } else { 0.0 }
}

#[unsafe(no_mangle)]
extern "C" fn __nv_sincosf(x: f32, sin: &mut f32, cos: &mut f32) {
    (*sin, *cos) = FloatMath::sin_cos(x);
}

#[unsafe(no_mangle)]
extern "C" fn __nv_sincos(x: f64, sin: &mut f64, cos: &mut f64) {
    (*sin, *cos) = FloatMath::sin_cos(x);
}
