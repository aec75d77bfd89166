//! Reading, adding and removing marks.

use foldhash::HashMap;

use super::Value;
use crate::{Marks, Path, Step};

impl Value {
    /// The marks on the top level.
    #[inline]
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on any level.
    #[inline]
    pub fn deep_marks(&self) -> Marks {
        self.marks | self.summary.inner_marks
    }

    /// Returns a clone with `marks` added to its top level.
    #[inline]
    pub fn marked(&self, marks: Marks) -> Value {
        self.clone().with_marks(marks)
    }

    /// As [`Value::marked`], without the clone.
    #[inline]
    pub fn with_marks(mut self, marks: Marks) -> Value {
        self.marks |= marks;
        self
    }

    /// The value without the marks on its top level.
    #[inline]
    pub fn unmarked(&self) -> Value {
        Self { marks: Marks::NONE, ..self.clone() }
    }

    /// The value without any mark on any level.
    pub fn unmarked_deep(&self) -> Value {
        self.remove_marks_deep(Marks::ALL)
    }

    /// Returns the value with `marks` removed at every level.
    pub fn remove_marks_deep(&self, marks: Marks) -> Value {
        let mut value = if self.summary.inner_marks.intersects(marks) {
            self.map_children(|_, child| child.remove_marks_deep(marks))
        } else {
            self.clone()
        };
        value.marks = value.marks.without(marks);
        value
    }

    /// Returns the path of every nested value that has one of `marks`, in preorder.
    pub fn find_marked_paths(&self, marks: Marks) -> Vec<Path> {
        let mut paths = Vec::new();
        self.collect_marked_paths(marks, &mut Vec::new(), &mut paths);
        paths
    }

    fn collect_marked_paths(&self, marks: Marks, steps: &mut Vec<Step>, paths: &mut Vec<Path>) {
        if self.marks.intersects(marks) {
            paths.push(Path(steps.clone()));
        }
        if self.summary.inner_marks.intersects(marks) {
            for (step, child) in self.children() {
                steps.push(step);
                child.collect_marked_paths(marks, steps, paths);
                steps.pop();
            }
        }
    }

    /// Adds `marks` to the values at `paths`. A path into a set or an unknown marks that whole value; a path that
    /// does not exist is ignored.
    pub fn mark_paths(&self, paths: &[Path], marks: Marks) -> Value {
        self.mark_steps(&paths.iter().map(|path| path.0.as_slice()).collect::<Vec<_>>(), marks)
    }

    fn mark_steps(&self, paths: &[&[Step]], marks: Marks) -> Value {
        let mut top_level_marks = Marks::NONE;
        let mut by_child: HashMap<Step, Vec<&[Step]>> = HashMap::default();
        for path in paths {
            match path.split_first() {
                Some((step, rest)) if self.is_known() && !matches!(self.kind, super::Kind::Set(_)) => {
                    by_child.entry(to_key_step(step.clone())).or_default().push(rest);
                }
                _ => top_level_marks = marks,
            }
        }
        if by_child.is_empty() {
            return self.marked(top_level_marks);
        }
        let marked = self.map_children(|step, child| match by_child.get(&to_key_step(step)) {
            Some(paths) => child.mark_steps(paths, marks),
            None => child.clone(),
        });
        marked.with_marks(top_level_marks)
    }
}

fn to_key_step(step: Step) -> Step {
    if let Step::Attr(name) = step { Step::Key(name) } else { step }
}
