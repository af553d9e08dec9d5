package infer

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	ended                     *prometheus.CounterVec
	firstText                 prometheus.Histogram
	inputTokens, outputTokens prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, underWay func() int) *metrics {
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "runctl_model_calls_in_flight", Help: "Model calls under way, up to --max-model-calls.",
	}, func() float64 { return float64(underWay()) })
	tokens := add.NewCounterVec(prometheus.CounterOpts{
		Name: "runctl_model_tokens_total", Help: "Tokens of the model calls that have ended, reported or estimated.",
	}, []string{"direction"})
	m := &metrics{
		ended: add.NewCounterVec(prometheus.CounterOpts{
			Name: "runctl_model_calls_total", Help: "Model calls that have ended, by result.",
		}, []string{"result"}),
		firstText: add.NewHistogram(prometheus.HistogramOpts{
			Name: "runctl_model_first_text_seconds", Help: "Time from the start of a model call to its first text.",
			Buckets: prometheus.ExponentialBuckets(0.125, 2, 11),
		}),
		inputTokens:  tokens.WithLabelValues("input"),
		outputTokens: tokens.WithLabelValues("output"),
	}
	for _, result := range results {
		m.ended.WithLabelValues(string(result)) // so that a rate sees the first one
	}
	return m
}
