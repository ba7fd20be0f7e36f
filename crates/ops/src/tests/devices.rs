//! Every operation, forward and backward, on each device against the CPU: at awkward shapes that
//! fill no tile or workgroup, and at the shapes of the papers' models.
//!
//! A ReLU's gradient jumps at 0, so rounding can decide it. Outputs whose ReLU has an input within
//! 10⁻⁴ of 0 are therefore left out of the loss. All outputs are still compared.

use std::sync::Arc;

use super::{
    assert_agrees, flattened, frozen::weights_of_every_type, linear, mask, mixed, on_each_device,
    random_host, tensor, values,
};
use crate::{Result, gpu::tests::kernels_never_launched_by, *};

type Operation<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

/// Compares a device with the CPU. With `only_runs`, it computes nothing, and nothing is compared.
struct Comparison<'a> {
    device: &'a Device,
    only_runs: bool,
}

impl Comparison<'_> {
    fn check(&self, name: &str, run: impl Fn(&Device) -> Result<Vec<Vec<f32>>>) {
        let actual = run(self.device).unwrap();
        if !self.only_runs {
            for (index, expected) in run(&Device::Cpu).unwrap().iter().enumerate() {
                assert_agrees(&format!("result {index} of {name}"), &actual[index], expected);
            }
        }
    }

    fn inputs(shapes: &[[usize; 2]], device: &Device) -> Vec<Tensor> {
        (0..).zip(shapes).map(|(seed, &shape)| tensor(shape, seed, device)).collect()
    }

    fn forward(&self, name: &str, shapes: &[[usize; 2]], operation: Operation<'_>) {
        let name = format!("{name} {shapes:?}");
        self.check(&name, |device| download_all([&operation(&Self::inputs(shapes, device))?]));
    }

    fn both_ways(&self, name: &str, shapes: &[[usize; 2]], operation: Operation<'_>) {
        self.with_relu(name, shapes, operation, None);
    }

    /// `before_relu` gives the input of each output's ReLU, or something as near 0 as that is.
    fn with_relu(
        &self,
        name: &str,
        shapes: &[[usize; 2]],
        operation: Operation<'_>,
        before_relu: Option<Operation<'_>>,
    ) {
        let before_relu = before_relu
            .map(|it| it(&Self::inputs(shapes, &Device::Cpu)).unwrap().download().unwrap());
        self.check(&format!("{name} {shapes:?}"), |device| {
            let inputs =
                Vec::from_iter(Self::inputs(shapes, device).into_iter().map(|it| it.tracked(None)));
            let (output, mut gradients) = differentiate(|| {
                let output = operation(&inputs)?;
                let mut mix = values(output.element_count(), 99);
                for (weight, input) in mix.iter_mut().zip(before_relu.iter().flatten()) {
                    *weight *= f32::from(input.abs() > 1e-4);
                }
                Ok((mixed(&output, &mix)?, output))
            })?;
            let gradients = inputs.iter().map(|input| gradients.take(input).unwrap());
            download_all(&Vec::from_iter([output].into_iter().chain(gradients)))
        });
    }

    fn linear(&self, [rows, inputs, outputs]: [usize; 3], has_all_epilogues: bool) {
        let shapes = [[rows, inputs], [outputs, inputs], [1, outputs], [rows, outputs]];
        let (plain, dropped) =
            (|x: &[Tensor]| linear(x, Epilogue::NONE), Epilogue::NONE.with_dropout(mask(0.3)));
        let relu = |x: &[Tensor]| linear(x, Epilogue::RELU.with_dropout(mask(0.3)));
        self.with_relu("linear with ReLU", &shapes[..3], &relu, Some(&plain));
        if has_all_epilogues {
            self.both_ways("linear", &shapes[..3], &plain);
            self.both_ways("linear with a residual", &shapes, &|x| {
                linear(x, dropped.with_residual(&x[3]))
            });
            self.forward("linear with GELU", &shapes, &|x| linear(x, Epilogue::GELU));
            self.forward("a ResNet block's end", &shapes, &|x| {
                linear(x, Epilogue::RELU.with_residual(&x[3]))
            });
        }
    }

    fn frozen_linear(&self, [rows, inputs, outputs]: [usize; 3]) {
        let bias = random_host(outputs, 3);
        for weight in weights_of_every_type(outputs, inputs) {
            self.both_ways("frozen linear", &[[rows, inputs], [rows, outputs]], &|x| {
                let epilogue = Epilogue::NONE.with_dropout(mask(0.3)).with_residual(&x[1]);
                Linear::frozen(&weight, Some(&bias), &x[0].device())?.forward_with(&x[0], epilogue)
            });
        }
    }

    fn rotary(&self, rows: u32, heads: Heads) {
        let positions = Vec::from_iter((0..rows).map(|row| row * 37 % 101));
        self.both_ways("rotary", &[[rows as usize, heads.count * heads.size]], &|x| {
            Rotary::new(&positions, heads.size, 1e5, &x[0].device())?.rotate(&x[0])
        });
    }

    fn norms(&self, [rows, width]: [usize; 2]) {
        for kind in [NormKind::SampleDeviation, NormKind::Standard { epsilon: 1e-5 }] {
            let norm =
                |x: &[Tensor]| LayerNorm::new(kind, x[1].clone(), x[2].clone()).forward(&x[0]);
            self.both_ways("layer norm", &[[rows, width], [1, width], [1, width]], &norm);
        }
        self.both_ways("RMSNorm", &[[rows, width], [1, width]], &|x| {
            LayerNorm::root_mean_square(x[1].clone(), 1e-5)?.forward(&x[0])
        });
    }

    /// Pairs of flows with sentences of `length`. Of every three, one is uncoupled, and one has
    /// padding that its second flow does not see.
    fn attention(&self, heads: Heads, pairs: usize, length: usize, regions: usize) {
        let spans = |activation: Option<Activation>| -> Arc<Spans> {
            let span = |flow: usize| {
                let seen = if flow % 6 == 3 { length.div_ceil(2) } else { length };
                let keys = |flow: usize| {
                    Vec::from_iter((flow * length) as u32..(flow * length + seen) as u32)
                };
                let partner =
                    |activation| Partner { keys: keys(flow ^ 1), lambda: 0.7, activation };
                let partner = activation.filter(|_| flow % 6 < 4).map(partner);
                Span {
                    queries: flow * length..(flow + 1) * length,
                    keys: keys(flow),
                    first_visible: 1,
                    partner,
                }
            };
            Spans::new((0..2 * pairs).map(span).collect())
        };
        let (rows, width) = (2 * pairs * length, heads.count * heads.size);
        let shapes = [[rows, width], [rows, 2 * width]];
        let attend =
            |x: &[Tensor], activation| heads.attend(&x[0], &x[1], &spans(activation), mask(0.2));
        self.both_ways("attention with tanh", &shapes, &|x| attend(x, Some(Activation::Tanh)));
        // Rows without a partner have no ReLU, and are covered above.
        let partners_term =
            |x: &[Tensor]| attend(x, Some(Activation::Tanh))?.add_scaled(-1.0, &attend(x, None)?);
        self.with_relu(
            "attention with ReLU",
            &shapes,
            &|x| attend(x, Some(Activation::Relu)),
            Some(&partners_term),
        );
        self.forward("attention weights", &shapes, &|x| {
            heads.weights(&x[0], &x[1], &spans(Some(Activation::Relu)))
        });

        // Several sentences share each of two images, and the last key row is unused.
        let span = |pair: usize| {
            Span::full(
                2 * pair * length..2 * (pair + 1) * length,
                pair % 2 * regions..(pair % 2 + 1) * regions,
            )
        };
        let cross = || Spans::new((0..pairs).map(span).collect());
        let shapes = [[rows, width], [2 * regions + 1, 2 * width]];
        self.both_ways("cross-attention", &shapes, &|x| {
            heads.attend(&x[0], &x[1], &cross(), mask(0.2))
        });
    }

    fn lstm(&self, rows: usize, [key_width, width]: [usize; 2], regions: usize) {
        let gates = |x: &[Tensor]| {
            concatenate(Axis::Columns, &lstm_gates(&x[0].scale(20.0)?, &x[1])?.each_ref())
        };
        self.both_ways("LSTM gates", &[[rows, 4 * width], [rows, width]], &gates);
        let ranges = || {
            (0..rows)
                .map(|row| if row % 2 == 0 { 0..regions } else { regions..regions + 2 })
                .collect()
        };
        let shapes = [[rows, key_width], [regions + 3, key_width + width], [1, key_width]];
        self.both_ways("additive attention", &shapes, &|x| {
            additive_attention([&x[0], &x[1], &x[2]], ranges())
        });
        self.forward("additive weights", &shapes, &|x| {
            additive_weights([&x[0], &x[1], &x[2]], ranges())
        });
    }

    fn vocabulary(&self, [rows, classes]: [usize; 2]) {
        let (shape, tokens) = (
            [rows, classes],
            Vec::from_iter((0..rows).map(|row| (classes - 1 - row * 97 % classes) as u32)),
        );
        for smoothing in [0.0, 0.1] {
            self.both_ways("cross-entropy", &[shape], &|x| {
                cross_entropy(&x[0].scale(8.0)?, tokens.clone(), smoothing)
            });
        }
        let log_q = |x: &Tensor| log_softmax(&tensor(shape, 5, &x.device()).scale(4.0)?);
        self.both_ways("KL divergence", &[shape], &|x| kl_divergence(&log_q(&x[0])?, &x[0]));
        self.forward("an ensemble", &[shape], &|x| {
            mix_log_probabilities(&log_q(&x[0])?, &log_softmax(&x[0])?, 0.3)
        });

        // Whole numbers, so that many tie, and no rounding decides a choice.
        let lists =
            Vec::from_iter(tokens.iter().enumerate().map(|(row, &token)| vec![token; row % 3]));
        let uniforms = Vec::from_iter((0..rows).map(|row| [0.0, 0.37, 0.81][row % 3]));
        let run = |device: &Device| {
            let whole =
                values(rows * classes, 3).into_iter().map(|value| (9.0 * value).round()).collect();
            let mut logps = Tensor::new(whole, classes, device)?;
            let before = pick(&logps, &tokens)?;
            penalise(&mut logps, &lists, 1000.0)?;
            download_all(&[
                before,
                pick(&logps, &tokens)?,
                top_k(&logps, 7)?,
                sample(&logps, 0.8, &uniforms)?,
            ])
        };
        let actual = run(self.device).unwrap();
        assert!(
            self.only_runs || actual == run(&Device::Cpu).unwrap(),
            "the choices differ for {shape:?}"
        );
    }

    fn small_operations(&self, shape @ [rows, columns]: [usize; 2]) {
        let indices = || (0..rows as u32 + 2).map(|index| index * index % rows as u32);
        self.both_ways("select rows", &[shape], &|x| x[0].select_rows(indices()));
        self.both_ways("dropout", &[shape], &|x| dropout(&x[0], mask(0.4)));
        self.both_ways("add", &[shape, shape], &|x| x[0].add_scaled(-0.3, &x[1])?.add(&x[0]));
        self.both_ways("SwiGLU", &[shape, shape], &|x| swiglu(&x[0].scale(9.0)?, &x[1]));
        self.both_ways("sums", &[shape], &|x| {
            concatenate(Axis::Rows, &[&x[0].row_means()?, &x[0].scaled_sum(0.01)?])
        });
        let relu = |x: &[Tensor]| x[0].map(Function::Relu);
        self.with_relu("ReLU", &[shape], &relu, Some(&|x| Ok(x[0].clone())));
        for function in
            [Function::Scale(3.0), Function::Tanh, Function::Square, Function::Log { offset: 1.5 }]
        {
            self.both_ways("map", &[shape], &|x| x[0].map(function));
        }
        for axis in [Axis::Rows, Axis::Columns] {
            let length = shape[axis as usize];
            self.both_ways("rescale", &[shape], &|x| x[0].rescale(axis, values(length, 4)));
            let middle = |x: &[Tensor]| {
                concatenate(axis, &[&x[0], &x[1]])?.narrow(axis, length - 1..2 * length - 1)
            };
            self.both_ways("concatenate and narrow", &[shape, shape], &middle);
        }
        self.forward("a cache", &[shape, [3, columns]], &|x| {
            let mut cache = RowCache::new(rows + 4);
            [&x[0], &x[1]].into_iter().try_for_each(|new| cache.append(new).map(drop))?;
            cache.append(&x[1])
        });
    }

    fn convolution(&self, side: usize, [inputs, outputs]: [usize; 2], window: SlidingWindow) {
        let shape = [side * side, inputs];
        let weight = random_host((outputs, inputs, window.size, window.size), 8);
        self.forward("convolution", &[shape], &|x| {
            Convolution::new(&weight, &random_host(outputs, 8), window, &x[0].device())?
                .forward(&x[0], Epilogue::RELU)
        });
        self.forward("max pool", &[shape], &|x| max_pool(&x[0], window));
    }

    /// Two updates, each from a backward pass in which the first weight is used twice.
    fn optimiser(&self, [rows, columns]: [usize; 2]) {
        self.check("Adam", |device| {
            let initial = |dims: &[usize]| -> Result<_> {
                let host = |seed| random_host(dims, seed);
                Ok([host(0), host(1), host(2).sqr()?, host(3)])
            };
            let initial = [initial(&[rows, columns])?, initial(&[columns])?, initial(&[3, 5])?];
            let (mut variables, mut results) = (Variables::new(&initial, device)?, Vec::new());
            for (count, max_norm, average_weight) in [(1, 0.5, 0.1), (2, f32::MAX, 1.0)] {
                let weights = Vec::from_iter(variables.weights().cloned());
                let ((), mut found) = differentiate(|| {
                    let mut loss = weights[0].scaled_sum(0.1)?;
                    for weight in &weights {
                        loss =
                            loss.add(&weight.map(Function::Square)?.add(weight)?.scaled_sum(0.5)?)?;
                    }
                    Ok((loss, ()))
                })?;
                let gradients =
                    Vec::from_iter(weights.iter().map(|weight| found.take(weight).unwrap()));
                let step = AdamStep {
                    rate: 0.01,
                    betas: [0.9, 0.98],
                    epsilon: 1e-3,
                    weight_decay: 2.0,
                    count,
                    max_norm,
                    max_element: 0.8,
                    average_weight,
                };
                results.push(variables.update(&gradients, step)?.download()?);
                for part in 0..4 {
                    results.extend(variables.to_host(part)?.iter().map(flattened));
                }
            }
            Ok(results)
        });
    }

    fn awkward_shapes(&self) {
        for sizes in [[1, 1, 1], [3, 37, 9], [32, 33, 65], [33, 17, 70], [131, 65, 63]] {
            self.linear(sizes, true);
            self.frozen_linear(sizes);
        }
        self.rotary(1, Heads { count: 1, size: 2 });
        self.rotary(35, Heads { count: 3, size: 22 });
        for shape in [[1, 3], [5, 67], [70, 259]] {
            self.norms(shape);
            self.vocabulary(shape);
            self.small_operations(shape);
            self.optimiser(shape);
        }
        self.attention(Heads { count: 3, size: 5 }, 3, 7, 1);
        self.attention(Heads { count: 1, size: 70 }, 2, 66, 131);
        self.lstm(1, [1, 1], 1);
        self.lstm(5, [67, 70], 69);
        for window in [
            SlidingWindow::centred(1, 2),
            SlidingWindow::centred(3, 1),
            SlidingWindow::centred(7, 2),
        ] {
            self.convolution(13, [3, 5], window);
        }
        self.convolution(35, [3, 5], SlidingWindow { size: 16, stride: 16, padding: 0 });
    }
}

fn awkward_shapes_agree(device: &Device) {
    Comparison { device, only_runs: false }.awkward_shapes();
}
on_each_device!(awkward_shapes_agree);

/// A training batch has 1,700 rows, and a step of a search 4.
fn paper_shapes_agree(device: &Device) {
    let comparison = Comparison { device, only_runs: false };
    for sizes in
        [[1700, 512, 512], [360, 2048, 512], [70, 512, 9490], [4, 512, 9490], [4, 2048, 512]]
    {
        comparison.linear(sizes, false);
    }
    comparison.norms([1700, 512]);
    comparison.attention(Heads { count: 8, size: 64 }, 10, 17, 36);
    comparison.lstm(100, [512, 1024], 36);
    comparison.vocabulary([170, 9490]);
    comparison.small_operations([1700, 512]);
    comparison.optimiser([9490, 512]);
    comparison.convolution(24, [256, 256], SlidingWindow::centred(3, 1));
    // More workgroups than wgpu launches at once.
    comparison.forward("map", &[[1800, 9490]], &|x| x[0].map(Function::Square));
}
on_each_device!(paper_shapes_agree);

/// Training and decoding notice a diverged model only by the NaNs that reach them.
fn a_nan_is_passed_on_and_stops_the_update(device: &Device) {
    let mut logits = values(2 * 300, 0);
    logits[7] = f32::NAN;
    let logps = log_softmax(&Tensor::new(logits, 300, device).unwrap()).unwrap();
    for chosen in [top_k(&logps, 1), sample(&logps, 1.0, &[0.5; 2])] {
        let chosen = choices(&chosen.unwrap().download().unwrap());
        assert!(chosen[0].1.is_nan() && chosen[0].0 < 300 && chosen[1].1.is_finite());
    }

    let row = |values: &[f32]| Tensor::new(values.to_vec(), values.len(), device).unwrap();
    let (nan, one) = (&row(&[f32::NAN]), &row(&[1.0]));
    let layer = Linear::without_bias(one.clone()).unwrap();
    for (name, result) in [
        ("ReLU", nan.map(Function::Relu)),
        ("tanh", nan.map(Function::Tanh)),
        ("linear with ReLU", layer.forward_with(nan, Epilogue::RELU)),
        ("an LSTM", lstm_gates(&row(&[f32::NAN, 0.0, 0.0, 0.0]), one).map(|[first, _]| first)),
        ("an ensemble's first", mix_log_probabilities(nan, one, 0.5)),
        ("an ensemble's second", mix_log_probabilities(one, nan, 0.5)),
    ] {
        assert!(result.unwrap().download().unwrap()[0].is_nan(), "{name} hides a NaN");
    }

    let ones = HostTensor::ones(4, candle_core::DType::F32, &candle_core::Device::Cpu).unwrap();
    let mut variables = Variables::new(&[[(); 4].map(|()| ones.copy().unwrap())], device).unwrap();
    let weight = variables.weights().next().unwrap().clone();
    let ((), mut found) = differentiate(|| Ok((weight.scale(f32::NAN)?, ()))).unwrap();
    let step = AdamStep {
        rate: 0.1,
        betas: [0.9; 2],
        epsilon: 1e-8,
        weight_decay: 0.0,
        count: 1,
        max_norm: 1.0,
        max_element: 1.0,
        average_weight: 0.5,
    };
    let norm = variables.update(&[found.take(&weight).unwrap()], step).unwrap();
    assert!(norm.download().unwrap()[0].is_nan());
    assert_eq!(weight.download().unwrap(), [1.0; 4]);
}
on_each_device!(a_nan_is_passed_on_and_stops_the_update);

#[test]
fn the_comparisons_launch_every_kernel() {
    let unused =
        kernels_never_launched_by(|device| Comparison { device, only_runs: true }.awkward_shapes());
    assert!(unused.is_empty(), "{unused:?}");
}
