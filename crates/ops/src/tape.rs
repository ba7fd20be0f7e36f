//! Reverse-mode automatic differentiation: a tape of the operations that ran, and the backward pass
//! over it. It is the same on every device. Each entry is dropped as soon as it has been used, and
//! its activations with it.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use tracing::info_span;

use super::{
    Tensor,
    gpu::launches::{accumulate, copy},
    tensor::{Data, Node},
};
use crate::Result;

/// Given the inputs, the output and its gradient, returns each input's gradient.
type Backward =
    dyn FnOnce(&[&Tensor], &Tensor, &Tensor, &mut Gradients) -> Result<Vec<Option<Tensor>>>;

struct TapeEntry {
    inputs: Vec<Tensor>,
    output: Tensor,
    backward: Box<Backward>,
}

thread_local! {
    static TAPE: RefCell<Option<Vec<TapeEntry>>> = const { RefCell::new(None) };
}

/// Puts an operation on the tape, and returns its `output` as a tensor that needs a gradient.
pub(super) fn record(
    inputs: &[&Tensor],
    output: Tensor,
    backward: impl FnOnce(&[&Tensor], &Tensor, &Tensor, &mut Gradients) -> Result<Vec<Option<Tensor>>>
    + 'static,
) -> Result<Tensor> {
    record_boxed(inputs, output, Box::new(backward))
}

fn record_boxed(inputs: &[&Tensor], output: Tensor, backward: Box<Backward>) -> Result<Tensor> {
    TAPE.with_borrow_mut(|tape| {
        let Some(tape) = tape else { mismatch!("a variable is used outside `differentiate`") };
        let output = output.tracked(None);
        let inputs = inputs.iter().map(|&input| input.clone()).collect();
        tape.push(TapeEntry { inputs, output: output.clone(), backward });
        Ok(output)
    })
}

/// The gradients that the backward pass has found so far. At its end, those of the variables.
#[derive(Default)]
pub struct Gradients {
    by_node: FxHashMap<u64, Tensor>,
    /// The weights whose part of the optimiser's flat buffer has been handed out.
    claimed: FxHashSet<u64>,
}

impl Gradients {
    /// Removes and returns a tensor's gradient. `None` if the loss does not depend on it.
    pub fn take(&mut self, tensor: &Tensor) -> Option<Tensor> {
        self.by_node.remove(&tensor.node.as_ref()?.id)
    }

    /// GPU memory for one contribution to the gradient of `input`. A weight's first contribution is
    /// written straight into the optimiser's flat buffer.
    pub(super) fn destination(&mut self, input: &Tensor) -> Result<Tensor> {
        let slice = match (&input.node, input.on_gpu()) {
            (Some(Node { id, gradient_slice: Some(slice) }), _) if self.claimed.insert(*id) => {
                slice.clone()
            }
            (_, Some(values)) => values.gpu().allocate(input.element_count())?,
            (_, None) => mismatch!("the tensors are on different devices"),
        };
        Ok(Tensor::of_data(Data::Gpu(slice), input.shape()))
    }

    fn add(&mut self, node: &Node, gradient: Tensor) -> Result<()> {
        let earlier = self.by_node.remove(&node.id);
        let sum = match (earlier, gradient.on_gpu(), &node.gradient_slice) {
            // No other tensor's gradient is in the memory of `earlier`, so it can be added to.
            (Some(earlier), Some(new), _) => {
                earlier.on_gpu().into_iter().try_for_each(|sum| accumulate(new, sum))?;
                earlier
            }
            (Some(earlier), None, _) => earlier.add(&gradient)?,
            (None, Some(new), Some(flat)) if new != flat => {
                self.claimed.insert(node.id);
                copy(new, flat)?;
                Tensor::of_data(Data::Gpu(flat.clone()), gradient.shape())
            }
            (None, ..) => gradient,
        };
        self.by_node.insert(node.id, sum);
        Ok(())
    }
}

/// Runs `forward`, and differentiates the sum of the tensor that it returns.
pub fn differentiate<T>(forward: impl FnOnce() -> Result<(Tensor, T)>) -> Result<(T, Gradients)> {
    // A thread that waits for a kernel may take up another model's step, so tapes nest.
    let outer = TAPE.replace(Some(Vec::new()));
    let outcome = info_span!("forward pass").in_scope(forward);
    let mut tape = TAPE.replace(outer).unwrap_or_default();
    let (value, extra) = outcome?;

    let _span = info_span!("backward pass").entered();
    let mut gradients = Gradients::default();
    if let Some(node) = &value.node {
        gradients.add(node, Tensor::filled(1.0, value.shape(), &value.device())?)?;
    }
    while let Some(TapeEntry { inputs, output, backward }) = tape.pop() {
        let Some(dy) = gradients.take(&output) else { continue };
        let d_inputs = backward(&Vec::from_iter(&inputs), &output, &dy, &mut gradients)?;
        for (input, gradient) in inputs.iter().zip(d_inputs) {
            if let (Some(node), Some(gradient)) = (&input.node, gradient) {
                gradients.add(node, gradient)?;
            }
        }
    }
    Ok((extra, gradients))
}
