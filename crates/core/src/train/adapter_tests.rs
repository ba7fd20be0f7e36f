//! The gradients of LoRA adapters, on the tiny pretrained model.

use boustro_ops::{
    Device, HostTensor,
    testing::{assert_agrees, flattened, on_each_device, project},
};

use super::{CrossEntropy, Learner, Trained};
use crate::{
    checkpoint::Checkpoint,
    model::{ModelCard, Tensors, initial_tensors},
};

/// Unlike in a new adapter, `B` is not 0, so that `A` has a gradient too.
fn adapted() -> (ModelCard, Tensors) {
    let mut card = Checkpoint::open(&project("tests/fixtures/tiny-smolvlm")).unwrap().card;
    card.architecture.adapter_rank = 2;
    let mut tensors = initial_tensors(&card, 0).unwrap();
    for (_, b) in tensors.iter_mut().filter(|(name, _)| name.contains("lora_B")) {
        let values = (0..b.elem_count()).map(|index| 0.1 * (index as f32).sin());
        *b = HostTensor::from_vec(values.collect(), b.shape(), b.device()).unwrap();
    }
    (card, tensors)
}

/// Two images with two captions each, which share the rows of the image and of the prompt.
fn loss_and_gradients(card: &ModelCard, tensors: &Tensors, device: &Device) -> (f32, Tensors) {
    let learner = Learner::new(card.clone(), tensors, None, Trained::Student, device).unwrap();
    let (images, pairs) = (card.random_images(2, 16), card.random_pairs(2, 2, 5));
    let (loss, gradients) =
        learner.measure(|model| CrossEntropy::default().evaluate_seeded(model, &images, &pairs, 0));
    (loss.total, gradients)
}

#[test]
fn a_step_along_each_gradient_changes_the_loss_by_its_length() {
    const STEP: f64 = 0.01;
    let (card, tensors) = adapted();
    let (_, gradients) = loss_and_gradients(&card, &tensors, &Device::Cpu);
    assert_eq!(gradients.len(), 2 * 7 * 2);
    for (name, gradient) in &gradients {
        let length = flattened(gradient).iter().map(|it| f64::from(it * it)).sum::<f64>().sqrt();
        let [ahead, behind] = [STEP, -STEP].map(|step| {
            let mut moved = tensors.clone();
            let change = (gradient * (step / length)).unwrap();
            moved.insert(name.clone(), (&tensors[name] + change).unwrap());
            f64::from(loss_and_gradients(&card, &moved, &Device::Cpu).0)
        });
        let slope = (ahead - behind) / (2.0 * STEP);
        assert!((slope / length - 1.0).abs() < 0.02, "{name}: {slope} against {length}");
    }
}

fn adapter_gradients_agree(device: &Device) {
    let (card, tensors) = adapted();
    let [(loss, actual), (expected_loss, expected)] =
        [device, &Device::Cpu].map(|device| loss_and_gradients(&card, &tensors, device));
    assert_agrees("the loss", &[loss], &[expected_loss]);
    for (name, expected) in &expected {
        assert_agrees(name, &flattened(&actual[name]), &flattened(expected));
    }
}
on_each_device!(adapter_gradients_agree);
