//! A first rewrite can lead at once and then never improve. The race then backs an outsider: the
//! family that most often gets right what the leader's family gets wrong.

use super::standings::{CandidateStats, Standings};
use crate::search::RowId;
use std::collections::{BTreeMap, HashMap};

/// A family is not called stalled until it has this many members.
const FEWEST_MEMBERS: usize = 4;
/// It has stalled if all that it has gained since its founder is less than this share of the founder's gain.
const STALLED_BELOW: f64 = 0.5;
/// In standard deviations over the seed. A smaller lead may be noise, and so may the stall.
const CLEAR_LEAD: f64 = 2.0;
/// What a generation is worth within the outsider's family, in steps, since its rows are few.
const GENERATION: f64 = 1.0;

pub fn has_stalled(standings: &Standings) -> bool {
    let leader = standings.leader();
    let founder = &standings.candidates[leader.family];
    let [seed, first, best] =
        [&standings.candidates[0], founder, leader].map(|stats| standings.skill(stats).mean);
    let members = standings
        .candidates
        .iter()
        .filter(|stats| stats.family == leader.family);
    // Examples lift a family without settling its instructions, so they lead into no dead end.
    !founder.brought_examples
        && best - first < STALLED_BELOW * (first - seed)
        && members.count() >= FEWEST_MEMBERS
        && standings.lead_over_seed(founder) > CLEAR_LEAD
}

/// The parent to try in place of the leader. It may be the seed, which founds a new family.
pub fn choose(standings: &Standings) -> Option<&CandidateStats> {
    let leader = standings.leader();
    let mut leading: HashMap<RowId, (f64, f64)> = HashMap::new();
    for member in standings
        .candidates
        .iter()
        .filter(|stats| stats.family == leader.family)
    {
        for (row, score) in &member.scores {
            let (total, count) = leading.entry(*row).or_default();
            (*total, *count) = (*total + score.unwrap_or(0.0), *count + 1.0);
        }
    }
    // By family: the leaders' failed rows that it gets right, and those that it has been run on.
    let mut rescues: BTreeMap<usize, (u32, u32)> = BTreeMap::new();
    let eligible = |stats: &&CandidateStats| {
        stats.family != leader.family && stats.violations <= leader.violations
    };
    for stats in standings.candidates.iter().filter(eligible) {
        let (rescued, tried) = rescues.entry(stats.family).or_default();
        for (row, score) in &stats.scores {
            if leading
                .get(row)
                .is_some_and(|(total, count)| total / count < 0.5)
            {
                *rescued += u32::from(score.is_some_and(|score| score > 0.5));
                *tried += 1;
            }
        }
    }
    let rate = |(rescued, tried): &(u32, u32)| f64::from(rescued + 1) / f64::from(tried + 2);
    let (&family, _) = rescues
        .iter()
        .max_by(|a, b| rate(a.1).total_cmp(&rate(b.1)))?;
    let bonus = GENERATION * standings.estimator.step_size();
    let outlook =
        |stats: &CandidateStats| standings.skill(stats).mean + bonus * f64::from(stats.generation);
    let members = standings
        .candidates
        .iter()
        .filter(eligible)
        .filter(|stats| stats.family == family);
    members.max_by(|a, b| outlook(a).total_cmp(&outlook(b)))
}
