//! Steps in the level. A smooth model lags after one for so long that it would overstate the noise.

use super::filter::Role;
use super::scale::HALF_WINDOW;

/// A move between two inliers is an obvious step beyond this many typical standard deviations.
const MIN_OBVIOUS_STEP: f64 = 6.0;

/// Makes a shift of each inlier that follows a lone, obvious step.
pub(super) fn mark_obvious_steps(y: &[f64], typical_sd: f64, roles: &mut [Role]) {
    let (mut previous, mut steps) = (f64::NAN, Vec::new());
    for (row, &y) in (0..).zip(y).filter(|&(row, _)| roles[row as usize] != Role::Outlier) {
        if (y - std::mem::replace(&mut previous, y)).abs() > MIN_OBVIOUS_STEP * typical_sd {
            steps.push(row);
        }
    }
    mark_lone_steps(&steps, HALF_WINDOW, roles);
}

/// Makes a shift of each of the ascending `steps` that has no other within `margin` rows. Steps close together are noise.
pub(super) fn mark_lone_steps(steps: &[u32], margin: usize, roles: &mut [Role]) {
    for group in steps.chunk_by(|a, b| (b - a) as usize <= margin) {
        if let [row] = *group {
            roles[row as usize] = Role::Shift;
        }
    }
}
