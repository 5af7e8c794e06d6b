"""Features worked out one example at a time with plain transformers, from the protocols' descriptions."""

import torch
import transformers as hf


class Plain:
    def __init__(self, folder):
        self.folder = folder
        self.tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        self.model = hf.AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
        self.config = self.model.config
        self.family = self.config.model_type
        self._cut = {}

    def ids(self, text):
        return self.tokenizer(text, add_special_tokens=False)["input_ids"]

    @torch.no_grad()
    def states(self, ids, segments=None):
        """[layers, tokens, width] under the standard protocol."""
        inputs = {"input_ids": torch.tensor([ids])}
        if segments and getattr(self.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = torch.tensor([segments])
        if not self.config.is_encoder_decoder:
            states = self.model(**inputs, output_hidden_states=True).hidden_states
            return torch.cat([state[:, : len(ids)] for state in states])  # BigBird pads to whole blocks
        read = torch.tensor([[self.config.decoder_start_token_id, *ids]])
        output = self.model(**inputs, decoder_input_ids=read, output_hidden_states=True)
        return torch.cat(
            [*output.encoder_hidden_states, *(s[:, 1:] for s in output.decoder_hidden_states[1:])]
        )

    def standard(self, texts, as_pair):
        """The states of some texts as one sequence, and the positions of each text's tokens."""
        if as_pair and (self.tokenizer.sep_token_id is not None or self.family == "t5"):
            encoded = self.tokenizer(*texts, return_token_type_ids=True)
            owners = encoded.sequence_ids()
        else:
            encoded = self.tokenizer(" ".join(texts), return_token_type_ids=True)
            lengths = [len(self.ids(" ".join(texts[: n + 1]))) for n in range(len(texts))]
            plain = [position for position, text in enumerate(encoded.sequence_ids()) if text is not None]
            owners = [None] * len(encoded["input_ids"])
            for count, position in enumerate(plain):
                owners[position] = sum(count >= length for length in lengths)
        places = [[p for p, owner in enumerate(owners) if owner == n] for n in range(len(texts))]
        return self.states(encoded["input_ids"], encoded["token_type_ids"]), places

    @torch.no_grad()
    def cut_off(self, layer, ids, segments=None):
        """[tokens, width]: the output of the model loaded with only that many blocks."""
        inputs = {"input_ids": torch.tensor([ids])}
        if segments:
            inputs["token_type_ids"] = torch.tensor([segments])
        if not self.config.is_encoder_decoder:
            return self._load(num_hidden_layers=layer)(**inputs).last_hidden_state[0]
        bart, depth = self.family == "bart", self.config.num_hidden_layers
        if layer <= depth:
            model = self._load(**{"encoder_layers" if bart else "num_layers": layer})
            return model.get_encoder()(**inputs).last_hidden_state[0]
        model = self._load(**{"decoder_layers" if bart else "num_decoder_layers": layer - depth})
        read = torch.tensor([ids[-1:] + ids[:-1] if bart else ids])
        return model(**inputs, decoder_input_ids=read, use_cache=False).last_hidden_state[0]

    def _load(self, **depth):
        key = tuple(depth.items())
        if key not in self._cut:
            config = hf.AutoConfig.from_pretrained(self.folder)
            config.update(depth)
            self._cut[key] = hf.AutoModel.from_pretrained(self.folder, config=config).eval()
        return self._cut[key]
