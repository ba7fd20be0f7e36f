//! The backward pass.
//!
//! candle's allocates zeros for every gradient and adds to them on one thread, and keeps all
//! activations to the end, which costs a third of a training step. So fused operations record
//! themselves here instead. Each one's output is a fresh variable, at which candle's graph stops,
//! and candle differentiates only the small composed stretches in between. On its GPUs that is the
//! whole pass.

use std::cell::RefCell;

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor, TensorId, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{blocks::by_row_blocks, device::runs_fused, fused::Floats, simd::vectorized};

/// Given the inputs, the output and its gradient, returns each input's gradient.
pub(super) type Backward =
    Box<dyn FnOnce(&[Tensor], &Tensor, &Tensor) -> Result<Vec<Option<Tensor>>>>;

enum Entry {
    Fused {
        inputs: Vec<Tensor>,
        output: Tensor,
        backward: Backward,
    },
    /// The result of candle's own operations, listed before its first use.
    Composed(Tensor),
}

#[derive(Default)]
struct Tape {
    entries: Vec<Entry>,
    listed: FxHashSet<TensorId>,
}

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

impl Tape {
    fn list_if_composed(&mut self, tensor: &Tensor) {
        if tensor.track_op() && !tensor.is_variable() && self.listed.insert(tensor.id()) {
            self.entries.push(Entry::Composed(tensor.clone()));
        }
    }
}

pub(super) fn record(inputs: Vec<Tensor>, output: Tensor, backward: Backward) -> Result<()> {
    TAPE.with_borrow_mut(|tape| {
        let Some(tape) = tape else { bail!("a variable is used outside `differentiate`") };
        inputs.iter().for_each(|input| tape.list_if_composed(input));
        tape.entries.push(Entry::Fused { inputs, output, backward });
        Ok(())
    })
}

/// The gradients of variables.
#[derive(Default)]
pub struct Gradients(FxHashMap<TensorId, Tensor>);

impl Gradients {
    /// `None` if the variable played no part.
    pub fn take(&mut self, variable: &Tensor) -> Option<Tensor> {
        self.0.remove(&variable.id())
    }

    fn add(&mut self, id: TensorId, gradient: &Tensor) -> Result<()> {
        let gradient = gradient.detach().contiguous()?;
        let sum = match self.0.remove(&id) {
            Some(earlier) => sum(&earlier, &gradient)?,
            None => gradient,
        };
        self.0.insert(id, sum);
        Ok(())
    }
}

fn sum(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    const WIDTH: usize = 512;
    if !runs_fused(a) {
        return a + b;
    }
    let (left, right) = (Floats::of(a), Floats::of(b));
    let (left, right) = (left.get()?, right.get()?);
    let values = by_row_blocks(left.len(), WIDTH, |row, block| {
        let terms = left[row * WIDTH..].iter().zip(&right[row * WIDTH..]);
        vectorized!(
            block.iter_mut().zip(terms).for_each(|(sum, (left, right))| *sum = left + right)
        );
    });
    Tensor::from_vec(values, a.shape(), a.device())
}

/// Runs `forward`, and differentiates the sum of the tensor that it returns.
pub fn differentiate<T, E: From<candle_core::Error>>(
    forward: impl FnOnce() -> std::result::Result<(Tensor, T), E>,
) -> std::result::Result<(T, Gradients), E> {
    // A thread that waits for a kernel may take up another model's step, so tapes nest.
    let outer = TAPE.replace(Some(Tape::default()));
    let outcome = forward();
    let mut tape = TAPE.replace(outer).unwrap_or_default();
    let (value, extra) = outcome?;
    tape.list_if_composed(&value);

    let mut gradients = Gradients::default();
    gradients.add(value.id(), &value.ones_like()?)?;
    while let Some(entry) = tape.entries.pop() {
        let (Entry::Fused { output, .. } | Entry::Composed(output)) = &entry;
        let Some(gradient) = gradients.take(output) else { continue };
        match entry {
            Entry::Fused { inputs, output, backward } => {
                for (input, gradient) in inputs.iter().zip(backward(&inputs, &output, &gradient)?) {
                    if let Some(gradient) = gradient.filter(|_| input.track_op()) {
                        gradients.add(input.id(), &gradient)?;
                    }
                }
            }
            Entry::Composed(output) => {
                let seeded = if runs_fused(&output) {
                    output.apply_op1(Seed(gradient))?
                } else {
                    (&output * gradient)?.sum_all()?
                };
                let found = seeded.backward()?;
                for variable in output.sorted_nodes().into_iter().filter(|node| node.is_variable())
                {
                    if let Some(gradient) = found.get(variable) {
                        gradients.add(variable.id(), gradient)?;
                    }
                }
            }
        }
    }
    Ok((extra, gradients))
}

/// Starts candle's backward pass from a given gradient.
struct Seed(Tensor);

impl CustomOp1 for Seed {
    fn name(&self) -> &'static str {
        "seed"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(vec![0.0]), ().into()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, _: &Tensor) -> Result<Option<Tensor>> {
        Ok(Some(self.0.clone()))
    }
}
