//! The settings' choices as words, for command lines, files and other languages.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::kernel::Kernel;
use crate::robust::{Direction, Flag};
use crate::settings::{Degree, EmptyWindow, Noise};

macro_rules! names {
    ($($choice:ident, $setting:literal: $($variant:ident = $name:literal),+;)+) => {$(
        impl $choice {
            /// The name of every variant, as `Display` writes it and `FromStr` reads it, in any case.
            pub const NAMES: &[&str] = &[$($name),+];
        }

        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $name),+ })
            }
        }

        impl FromStr for $choice {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self, Error> {
                match name.to_ascii_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(Error::UnknownName { setting: $setting, name: name.to_owned(), known: Self::NAMES }),
                }
            }
        }
    )+};
}

names! {
    Kernel, "kernel":
        Triangular = "triangular", Uniform = "uniform", Epanechnikov = "epanechnikov", Biweight = "biweight",
        Triweight = "triweight", Tricube = "tricube", Cosine = "cosine", Gaussian = "gaussian";
    Degree, "degree": Constant = "constant", Linear = "linear", Quadratic = "quadratic", Auto = "auto";
    EmptyWindow, "empty_window": Nearest = "nearest", Nan = "nan", Error = "error";
    Noise, "noise": Auto = "auto", Independent = "independent", Correlated = "correlated";
    Direction, "direction": Both = "both", Up = "up", Down = "down";
    Flag, "flag":
        Good = "good", Missing = "missing", Masked = "masked", OutOfRange = "out_of_range", Sentinel = "sentinel",
        Spike = "spike", Burst = "burst", Suspect = "suspect", FlatLine = "flat_line", LevelShift = "level_shift";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_displayed_names() {
        assert_eq!(Kernel::ALL.map(|kernel| kernel.to_string().parse()), Kernel::ALL.map(Ok));
        assert_eq!("Linear".parse(), Ok(Degree::Linear));
        let error = "sideways".parse::<Direction>().unwrap_err().to_string();
        assert_eq!(error, "`direction` must be one of both, up, down, got \"sideways\"");
    }
}
