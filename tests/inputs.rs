//! What callers may pass, what is refused, and that nothing panics.

mod common;

use common::{generate_spiked, generate_wave};
use ndarray::{Array1, Array2, ShapeBuilder, s};
use rand::prelude::*;
use robust_nw::*;

#[test]
fn accepts_every_container() {
    fn curve(x: &(impl Points + ?Sized), y: &(impl Values + ?Sized)) -> Array1<f64> {
        NadarayaWatson::builder().blur(2.5).fit(x, y).unwrap().predict(x).unwrap()
    }
    let (x, y) = ([0.0, 1.0, 3.0], [1.0, 4.0, 2.0]);
    let expected = curve(&x, &y);
    assert_eq!(curve(&x[..], &&y[..]), expected);
    assert_eq!(curve(&x.to_vec(), &[1f32, 4.0, 2.0]), expected);
    assert_eq!(curve(&x.map(|x| [x]), &Array1::from(y.to_vec())), expected);
    assert_eq!(curve(&Array1::from(vec![3f32, 1.0, 0.0]).slice(s![..;-1]), &y), expected);

    let points = [[0.0, 1.0], [1.0, 0.5], [2.0, 2.0]];
    let expected = curve(&points, &y);
    assert_eq!(curve(&points.map(Vec::from).to_vec(), &y), expected);
    assert_eq!(curve(&Array2::from(points.to_vec()).view(), &y), expected);
    assert_eq!(curve(&Array2::from_shape_fn((3, 2).f(), |(row, column)| points[row][column]), &y), expected);
}

#[test]
fn reports_invalid_input() {
    fn get_error_message<T>(result: Result<T>) -> String {
        result.err().expect("it should fail").to_string()
    }
    let (two, none): ([f64; 2], [f64; 0]) = ([1.0, 2.0], []);
    let builder = RobustNw::builder;
    let get_screening_error = |screening| get_error_message(builder().screening(screening).fit(&two, &two));
    let model = RobustNw::try_fit(&[[0.0, 1.0], [1.0, 0.0]], &two).unwrap();
    for (message, expected) in [
        (
            get_error_message(RobustNw::fit(&[[0.0, 1.0], [1.0, f64::INFINITY]], &two).predict(&two)),
            "x has inf at row 1, column 1",
        ),
        (get_error_message(RobustNw::try_fit(&two, &[f64::NEG_INFINITY, f64::NAN])), "y has -inf at row 0"),
        (get_error_message(RobustNw::try_fit(&none, &none)), "of the 0 given"),
        (get_error_message(RobustNw::try_fit(&two, &[f64::NAN; 2])), "of the 2 given"),
        (get_error_message(RobustNw::try_fit(&two, &[1.0])), "x has 2 rows but y has 1"),
        (
            get_error_message(RobustNw::try_fit(&[vec![1.0], vec![1.0, 2.0]], &two)),
            "row 1 of x has 2 columns but row 0 has 1",
        ),
        (get_error_message(RobustNw::try_fit(&[[0.0; 65]; 2], &two)), "x has 65 columns"),
        (get_error_message(RobustNw::try_fit(&[none; 2], &two)), "x has 0 columns"),
        (
            get_error_message(RobustNw::try_fit(&Array1::from(vec![1.0]).broadcast(1 << 40).unwrap(), &two)),
            "x has 1099511627776 rows",
        ),
        (get_error_message(builder().degree(Degree::Quadratic).fit(&[[0.0; 9]; 2], &two)), "at most 8"),
        (get_error_message(builder().blur(0.0).fit(&two, &two)), "column 0 is 0"),
        (get_error_message(builder().blur([1.0, f64::NAN]).fit(&[two; 2], &two)), "column 1 is NaN"),
        (get_error_message(builder().blur(two).fit(&two, &two)), "2 blurs were given for 1"),
        (
            get_error_message(builder().blur(Blur::Neighbors(0)).fit(&two, &two)),
            "`neighbors` must be at least 1, got 0",
        ),
        (get_error_message(builder().weights(&[1.0, -1.0]).fit(&two, &two)), "row 1 is -1"),
        (get_error_message(builder().weights(&[1.0]).fit(&two, &two)), "weights has 1"),
        (get_error_message(builder().weights(&[0.0; 2]).fit(&two, &two)), "no usable rows"),
        (get_screening_error(Screening::PAPER.factor(-2.0)), "`factor` must be positive and finite, got -2"),
        (
            get_screening_error(Screening::default().threshold(f64::NAN)),
            "`threshold` must be positive and finite, got NaN",
        ),
        (
            get_screening_error(Screening::default().noise_floor(-1.0)),
            "`noise_floor` must be finite and not negative, got -1",
        ),
        (get_screening_error(Screening::default().valid_range(3.0..=1.0)), "`valid_range.start`, got 1"),
        (get_screening_error(Screening::default().valid_range(3.0..=4.0)), "none of the 2 readings"),
        (
            get_screening_error(Screening::default().longest_burst(0)),
            "`longest_burst` must be in 1..=10000, got 0",
        ),
        (get_error_message(model.predict(&two)), "have 1 columns but the model has 2"),
        (get_error_message(model.predict(&[[0.0, f64::INFINITY]])), "queries has inf at row 0, column 1"),
        (get_error_message(model.confidence_band(&[two], 95.0)), "`level` must be between 0 and 1, got 95"),
        (get_error_message(model.score_rows(&[two], &two)), "x has 1 rows but y has 2"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(model.predict(&Vec::<Vec<f64>>::new()).unwrap().len(), 0);
}

#[test]
fn returns_numbers_for_extreme_input() {
    const EXTREMES: [f64; 10] = [0.0, -0.0, 1.0, 5e-324, 1e-300, -1e-150, 1e150, -1e300, f64::MAX, f64::MIN];
    for seed in 0..400 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (rows, column_count) =
            (*[1, 2, 3, 5, 12, 40, 300].choose(rng).unwrap(), *[1, 1, 2, 3].choose(rng).unwrap());
        let mut column = || {
            let (odd, scale) =
                (*[0.0, 0.1, 1.0].choose(rng).unwrap(), *[1.0, 1.0, 1e-310, 1e308].choose(rng).unwrap());
            let mut value = || {
                if rng.random_bool(odd) {
                    *EXTREMES.choose(rng).unwrap()
                } else {
                    scale * rng.random::<f64>()
                }
            };
            (0..rows).map(|_| value()).collect::<Vec<f64>>()
        };
        let (columns, y): (Vec<_>, _) = ((0..2 * column_count).map(|_| column()).collect(), column());
        let weights: Vec<f64> = column().into_iter().map(|weight| weight.abs().max(5e-324)).collect();
        let [x, queries] = [0, column_count]
            .map(|first| Array2::from_shape_fn((rows, column_count), |(row, j)| columns[first + j][row]));
        let blurs = [
            Blur::Auto,
            Blur::Local,
            Blur::Neighbors(2),
            Blur::Neighbors(usize::MAX),
            5e-324.into(),
            1.0.into(),
            f64::MAX.into(),
        ];
        let screenings = [
            Screening::default(),
            Screening::default().threshold(1e-9),
            Screening::PAPER.factor(1e-9).passes(usize::MAX),
        ];
        let mut builder = RobustNw::builder()
            .kernel(*Kernel::ALL.choose(rng).unwrap())
            .degree(*[Degree::Constant, Degree::Linear, Degree::Quadratic, Degree::Auto].choose(rng).unwrap())
            .blur(blurs.choose(rng).unwrap().clone())
            .screening(*screenings.choose(rng).unwrap());
        if rng.random_bool(0.3) {
            builder = builder.weights(&weights).floor(*[0, 1, usize::MAX].choose(rng).unwrap());
        }
        let model = builder.fit(&x, &y).unwrap();
        let curve = [model.fitted(), model.predict(&queries).unwrap()];
        assert!(curve.iter().flatten().all(|value| value.is_finite()), "seed {seed}");
        let band = model.confidence_band(&queries, 0.9).unwrap();
        assert!(
            (0..rows).all(|row| band.lower[row] <= curve[1][row] && curve[1][row] <= band.upper[row]),
            "seed {seed}: {band:?}"
        );
        let slopes = model.slopes(&queries).unwrap();
        assert!(slopes.dim() == (rows, column_count) && !slopes.is_any_nan(), "seed {seed}: {slopes}");
        for scores in [model.scores(), model.score_rows(&queries, &y).unwrap()] {
            assert!(scores.len() == rows && !scores.is_any_nan(), "seed {seed}: {scores}");
        }
        assert!(model.outliers().len() < rows && model.to_string().contains("outliers"));
    }
}

#[test]
fn is_invariant_to_thread_count() {
    for (rows, column_count) in [(70_000, 1), (6000, 2)] {
        let (x, y) = generate_spiked(rows, column_count, 0);
        let on = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let model = RobustNw::try_fit(&x, &y).unwrap();
                (model.outliers().to_vec(), model.fitted(), model.confidence_band(&x[..3000], 0.9).unwrap())
            })
        };
        assert!(on(1) == on(5));
    }
}

#[test]
fn models_are_send_and_sync() {
    fn is_shareable(_: &(impl Clone + std::fmt::Debug + Send + Sync + 'static)) {}
    let (x, y) = generate_wave(0);
    let model = RobustNw::try_fit(&x, &y).unwrap();
    is_shareable(&model);
    assert!(model.scores().len() == 200 && format!("{model:#?}").lines().count() < 20);
    is_shareable(&NadarayaWatson::builder().fit(&x, &y).unwrap());
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| model.fitted()).join().unwrap()), model.fitted());
}
