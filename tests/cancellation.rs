//! Long work on a fitted model reports, and can be cancelled.

mod common;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use common::generate_spiked;
use robust_nw::{Error, RobustNw, Stage};

#[test]
fn cancellation_leaves_model_unchanged() {
    for (rows, column_count) in [(50_000, 1), (5000, 3)] {
        let (x, y) = generate_spiked(rows, column_count, 0);
        let (stop, seen) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
        let (flag, log) = (stop.clone(), seen.clone());
        let watched = RobustNw::builder().progress(move |progress| {
            log.lock().unwrap().push(progress);
            if flag.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let (model, unwatched) = (watched.fit(&x, &y).unwrap(), RobustNw::try_fit(&x, &y).unwrap());

        stop.store(true, Ordering::Relaxed);
        seen.lock().unwrap().clear();
        let lists = [model.predict(&x), model.try_fitted(), model.score_rows(&x, &y)];
        assert!(lists.iter().all(|list| *list == Err(Error::Cancelled)), "{rows} rows");
        assert_eq!(model.confidence_band(&x[..1], 0.9), Err(Error::Cancelled));
        assert_eq!(model.prediction_band(&x, 0.9), Err(Error::Cancelled));
        let reports = seen.lock().unwrap().clone();
        assert!(reports.iter().all(|progress| progress.stage == Stage::Evaluating));
        assert_eq!((reports[0].done, reports[0].total), (0, rows));
        // Brief work, and the methods that cannot fail, do not ask.
        assert_eq!(model.predict(&x[..3]), unwatched.predict(&x[..3]));
        assert_eq!(model.fitted(), unwatched.fitted());

        stop.store(false, Ordering::Relaxed);
        assert_eq!(model.try_scores(), Ok(unwatched.scores()));
        assert_eq!(model.prediction_band(&x, 0.9), unwatched.prediction_band(&x, 0.9));
    }
}
